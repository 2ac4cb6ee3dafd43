//! GrokSerDe. The first line is the pattern.

#![no_main]

use datafusion_hive_fuzz::read_with_serde;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    if let Some((pattern, lines)) = text.split_once('\n').filter(|it| it.0.len() < 80) {
        let (class, settings) = (
            "com.amazonaws.glue.serde.GrokSerDe",
            [("input.format", pattern)],
        );
        read_with_serde(class, &settings, "string int", lines.as_bytes());
    }
});
