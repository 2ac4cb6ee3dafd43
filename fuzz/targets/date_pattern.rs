//! Java's date patterns. The first line is the pattern, and the rest a time.

#![no_main]

use datafusion_hive_model::DatePattern;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (pattern, time) = text.split_once('\n').unwrap_or((&text, ""));
    if let Ok(pattern) = pattern.parse::<DatePattern>() {
        for time in pattern
            .parse(time)
            .into_iter()
            .chain([chrono::NaiveDateTime::MIN, chrono::NaiveDateTime::default()])
        {
            pattern.parse(&pattern.format(time));
        }
    }
});
