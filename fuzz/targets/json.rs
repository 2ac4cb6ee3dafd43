//! Both JSON SerDes.

#![no_main]

use datafusion_hive_fuzz::{NESTED_TYPES, SCALAR_TYPES, choose_by_length, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let format = choose_by_length(data, &[StorageFormat::Json, StorageFormat::OpenxJson]);
    let settings = [(
        "ignore.malformed.json",
        choose_by_length(data, &["true", "false", "true"]),
    )];
    read_file(
        format,
        &settings,
        choose_by_length(
            data,
            &[
                SCALAR_TYPES,
                NESTED_TYPES,
                SCALAR_TYPES,
                NESTED_TYPES,
                NESTED_TYPES,
            ],
        ),
        "",
        data,
    );
});
