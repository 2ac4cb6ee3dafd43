//! Parquet footers, which are repaired if the `parquet` crate rejects them.

#![no_main]

use bytes::Bytes;
use datafusion_hive_formats::read_parquet_footer;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let _ = read_parquet_footer(&Bytes::copy_from_slice(data));
});
