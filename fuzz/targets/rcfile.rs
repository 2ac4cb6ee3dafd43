//! RCFile with both SerDes.

#![no_main]

use datafusion_hive_fuzz::{NESTED_TYPES, SCALAR_TYPES, read_file};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    read_file(StorageFormat::RcBinary, &[], SCALAR_TYPES, "", data);
    read_file(StorageFormat::RcBinary, &[], NESTED_TYPES, "", data);
    read_file(StorageFormat::RcText, &[], NESTED_TYPES, "", data);
});
