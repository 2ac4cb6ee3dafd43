//! A Hive Metastore's replies. Any message that decodes must encode and decode again.

#![no_main]

#[expect(dead_code, reason = "only the codec is used")]
#[path = "../../crates/metastore/src/hms/wire.rs"]
mod wire;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok((header, body)) = wire::decode_message(data) {
        wire::decode_message(&wire::encode_message(&header, &body).unwrap()[..]).unwrap();
    }
});
