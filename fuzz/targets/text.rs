//! Delimited text, whose splits must also add up.

#![no_main]

use datafusion_hive_fuzz::{NESTED_TYPES, SCALAR_TYPES, choose_by_length, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let settings: [&[(&str, &str)]; 5] = [
        &[],
        &[
            ("field.delim", ","),
            ("collection.delim", "|"),
            ("mapkey.delim", ":"),
            ("escape.delim", "\\"),
        ],
        &[("field.delim", ","), ("skip.header.line.count", "1")],
        &[
            ("skip.footer.line.count", "2"),
            ("serialization.encoding", "ISO-8859-1"),
        ],
        &[
            ("field.delim", "\t"),
            ("serialization.last.column.takes.rest", "true"),
            ("timestamp.formats", "millis,dd/MM/yyyy"),
        ],
    ];
    let types = choose_by_length(
        data,
        &[
            SCALAR_TYPES,
            NESTED_TYPES,
            "uniontype<int,array<string>> string",
        ],
    );
    if let Some((whole, split)) = read_file(
        StorageFormat::TextFile,
        choose_by_length(data, &settings),
        types,
        "",
        data,
    ) {
        assert_eq!(whole, split);
    }
});
