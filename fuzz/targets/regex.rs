//! RegexSerDe. The first line is the pattern.

#![no_main]

use datafusion_hive_fuzz::read_file;
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    if let Some((pattern, lines)) = text
        .split_once('\n')
        .filter(|(pattern, _)| pattern.len() < 80)
    {
        read_file(
            StorageFormat::Regex,
            &[("input.regex", pattern)],
            "string int",
            "",
            lines.as_bytes(),
        );
    }
});
