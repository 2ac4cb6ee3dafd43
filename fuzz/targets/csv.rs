//! OpenCSVSerde, whose splits must also add up.

#![no_main]

use datafusion_hive_fuzz::{SCALAR_TYPES, choose_by_length, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let settings: [&[(&str, &str)]; 2] = [&[], &[("separatorChar", "§"), ("quoteChar", "'")]];
    if let Some((whole, split)) = read_file(
        StorageFormat::Csv,
        choose_by_length(data, &settings),
        SCALAR_TYPES,
        "",
        data,
    ) {
        assert_eq!(whole, split);
    }
});
