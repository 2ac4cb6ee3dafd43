//! Parquet files: the pages, levels and values that we decode ourselves.

#![no_main]

use datafusion_hive_fuzz::{SCALAR_TYPES, abort_only_on_own_panics, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(init: abort_only_on_own_panics(), |data: &[u8]| {
    read_file(StorageFormat::Parquet, &[], SCALAR_TYPES, "", data);
});
