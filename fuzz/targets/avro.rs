//! Avro files.

#![no_main]

use datafusion_hive_fuzz::{SCALAR_TYPES, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    read_file(StorageFormat::Avro, &[], SCALAR_TYPES, "", data);
});
