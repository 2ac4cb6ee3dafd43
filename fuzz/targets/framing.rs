//! Hadoop's codecs and their block framing.

#![no_main]

use datafusion_hive_fuzz::read_file;
use datafusion_hive_model::StorageFormat;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for name in [".snappy", ".lz4", ".deflate", ".gz", ".lzo", ".lzo_deflate"] {
        read_file(StorageFormat::TextFile, &[], "string", name, data);
    }
});
