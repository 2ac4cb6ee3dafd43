//! Amazon Ion, in both encodings.

#![no_main]

use datafusion_hive_fuzz::{
    NESTED_TYPES, SCALAR_TYPES, abort_only_on_own_panics, choose_by_length, read_with_serde,
};

libfuzzer_sys::fuzz_target!(init: abort_only_on_own_panics(), |data: &[u8]| {
    let types = choose_by_length(data, &[SCALAR_TYPES, NESTED_TYPES]);
    read_with_serde("com.amazon.ionhiveserde.IonHiveSerDe", &[], types, data);
});
