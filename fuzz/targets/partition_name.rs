//! Partition names and values. An escaped value is one directory, and reads back.

#![no_main]

use datafusion_hive_model::{
    Value, escape_path_name, format_partition_value, parse_partition_directory, unescape_path_name,
};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    parse_partition_directory(&text);
    let escaped = escape_path_name(&text);
    assert!(!escaped.contains(['/', '=', '\0']));
    assert!(text.is_empty() || unescape_path_name(&escaped) == text);
    for kind in datafusion_hive_fuzz::SCALAR_TYPES
        .split(' ')
        .chain(["decimal(38,10)", "float"])
    {
        let kind = kind.parse().unwrap();
        format_partition_value(Value::from_partition_text(&text, &kind).as_ref(), &kind);
    }
});
