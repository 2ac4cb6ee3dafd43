//! ORC files.

#![no_main]

use datafusion_hive_fuzz::{SCALARS, read};
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    read(StorageFormat::Orc, &[], SCALARS, "", data);
});
