//! Functions that encode, decode and hash binary strings.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, Binary, Float32, Float64, Int32, Int64, Utf8View};
use data_encoding::{BASE32, BASE64, BASE64URL, Encoding, HEXUPPER_PERMISSIVE};
use datafusion_common::{Result, exec_datafusion_err};
use datafusion_expr::ScalarUDF;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};
use twox_hash::XxHash64;

use super::string::STRING;
use crate::call::{Arguments, Call};
use crate::common::spooky_hash::compute_spooky_hash;
use crate::definition::{Definition, define};
use crate::kernel::Parameter::{Integer, Numeric, Varbinary};
use crate::output::{Output, cast_exactly};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        create_encoder(
            define(
                "to_hex(bytes)",
                "Encodes bytes as upper-case hexadecimal digits.",
            ),
            HEXUPPER_PERMISSIVE,
        ),
        create_encoder(
            define("to_base32(bytes)", "Encodes bytes in Base32."),
            BASE32,
        ),
        create_encoder(
            define("to_base64(bytes)", "Encodes bytes in Base64."),
            BASE64,
        ),
        create_encoder(
            define("to_base64url(bytes)", "Encodes bytes in URL-safe Base64."),
            BASE64URL,
        ),
        create_decoder(
            define("from_hex(text)", "Decodes hexadecimal digits."),
            HEXUPPER_PERMISSIVE,
        ),
        create_decoder(
            define(
                "from_base32(text)",
                "Decodes Base32, with or without padding.",
            ),
            BASE32,
        ),
        create_decoder(
            define(
                "from_base64(text)",
                "Decodes Base64, with or without padding.",
            ),
            BASE64,
        ),
        create_decoder(
            define(
                "from_base64url(text)",
                "Decodes URL-safe Base64, with or without padding.",
            ),
            BASE64URL,
        ),
        define(
            "to_big_endian_32(number)",
            "Encodes an integer as 4 big-endian bytes.",
        )
        .with_rows(&[Integer], Binary, |call| {
            map_to_bytes(call, |number: i64| match i32::try_from(number) {
                Ok(number) => Ok(number.to_be_bytes()),
                Err(_) => Err(exec_datafusion_err!("{number} does not fit in 32 bits")),
            })
        }),
        define(
            "to_big_endian_64(number)",
            "Encodes a bigint as 8 big-endian bytes.",
        )
        .with_rows(&[Integer], Binary, |call| {
            map_to_bytes(call, |number: i64| Ok(number.to_be_bytes()))
        }),
        define(
            "to_ieee754_32(number)",
            "Encodes a real as 4 big-endian bytes.",
        )
        .with_rows(&[Numeric], Binary, |call| {
            map_to_bytes(call, |number: f64| {
                Ok((canonicalize_nan(number) as f32).to_be_bytes())
            })
        }),
        define(
            "to_ieee754_64(number)",
            "Encodes a double as 8 big-endian bytes.",
        )
        .with_rows(&[Numeric], Binary, |call| {
            map_to_bytes(call, |number| Ok(canonicalize_nan(number).to_be_bytes()))
        }),
        create_number_decoder(
            define(
                "from_big_endian_32(bytes)",
                "Decodes 4 big-endian bytes as an integer.",
            ),
            Int32,
            i32::from_be_bytes,
        ),
        create_number_decoder(
            define(
                "from_big_endian_64(bytes)",
                "Decodes 8 big-endian bytes as a bigint.",
            ),
            Int64,
            i64::from_be_bytes,
        ),
        create_number_decoder(
            define(
                "from_ieee754_32(bytes)",
                "Decodes 4 big-endian bytes as a real.",
            ),
            Float32,
            |bytes| f64::from(f32::from_be_bytes(bytes)),
        ),
        create_number_decoder(
            define(
                "from_ieee754_64(bytes)",
                "Decodes 8 big-endian bytes as a double.",
            ),
            Float64,
            f64::from_be_bytes,
        ),
        define("crc32(bytes)", "Returns the CRC-32 checksum.").with_rows(
            &[Varbinary],
            Int64,
            |call| call.map_rows(|bytes| Ok(i64::from(crc32fast::hash(bytes)))),
        ),
        create_hash(define("md5(bytes)", "Returns the MD5 hash."), |bytes| {
            Md5::digest(bytes)
        }),
        create_hash(define("sha1(bytes)", "Returns the SHA-1 hash."), |bytes| {
            Sha1::digest(bytes)
        }),
        create_hash(
            define("sha256(bytes)", "Returns the SHA-256 hash."),
            |bytes| Sha256::digest(bytes),
        ),
        create_hash(
            define("sha512(bytes)", "Returns the SHA-512 hash."),
            |bytes| Sha512::digest(bytes),
        ),
        create_hash(
            define("murmur3(bytes)", "Returns the 128-bit MurmurHash3."),
            |bytes| murmur3::murmur3_x64_128_of_slice(bytes, 0).to_le_bytes(),
        ),
        create_hash(
            define("xxhash64(bytes)", "Returns the 64-bit xxHash."),
            |bytes| XxHash64::oneshot(0, bytes).to_be_bytes(),
        ),
        create_hash(
            define(
                "spooky_hash_v2_32(bytes)",
                "Returns the 32-bit SpookyHash V2.",
            ),
            |bytes| (compute_spooky_hash(bytes) as u32).to_be_bytes(),
        ),
        create_hash(
            define(
                "spooky_hash_v2_64(bytes)",
                "Returns the 64-bit SpookyHash V2.",
            ),
            |bytes| compute_spooky_hash(bytes).to_be_bytes(),
        ),
        create_hmac::<Md5>(define("hmac_md5(bytes, key)", "Returns the HMAC with MD5.")),
        create_hmac::<Sha1>(define(
            "hmac_sha1(bytes, key)",
            "Returns the HMAC with SHA-1.",
        )),
        create_hmac::<Sha256>(define(
            "hmac_sha256(bytes, key)",
            "Returns the HMAC with SHA-256.",
        )),
        create_hmac::<Sha512>(define(
            "hmac_sha512(bytes, key)",
            "Returns the HMAC with SHA-512.",
        )),
    ]
}

/// Java writes every NaN with the same bits.
pub(super) fn canonicalize_nan(number: f64) -> f64 {
    if number.is_nan() { f64::NAN } else { number }
}

fn map_to_bytes<'a, A: Arguments<'a>, B: AsRef<[u8]>>(
    call: &'a Call,
    compute: impl Fn(A) -> Result<B>,
) -> Result<ArrayRef> {
    call.write_bytes(|row, output| compute(row).map(|bytes| output.extend(bytes.as_ref())))
}

fn create_encoder(definition: Definition, encoding: Encoding) -> ScalarUDF {
    definition.with_rows(&[Varbinary], Utf8View, move |call| {
        call.write_text(|bytes, output| {
            encoding.encode_append(bytes, output);
            Ok(())
        })
    })
}

fn create_decoder(definition: Definition, encoding: Encoding) -> ScalarUDF {
    // Java ignores the unused bits of the last digit.
    let mut specification = encoding.specification();
    specification.check_trailing_bits = false;
    let padded = specification
        .encoding()
        .unwrap_or_else(|_| encoding.clone());
    specification.padding = None;
    let unpadded = specification.encoding().unwrap_or(encoding);
    definition.with_rows(&[STRING], Binary, move |call| {
        let call = Call::new(
            &[cast_exactly(&call.arguments[0], &Binary)?],
            call.row_count,
            &Binary,
        )?;
        call.write_bytes(|text: &[u8], output| {
            let encoding = if text.ends_with(b"=") {
                &padded
            } else {
                &unpadded
            };
            let to_error = |cause| {
                exec_datafusion_err!(
                    "cannot decode '{:.200}': {cause}",
                    String::from_utf8_lossy(text)
                )
            };
            output.resize(encoding.decode_len(text.len()).map_err(to_error)?, 0);
            let length = encoding
                .decode_mut(text, output)
                .map_err(|partial| to_error(partial.error))?;
            output.truncate(length);
            Ok(())
        })
    })
}

fn create_number_decoder<const N: usize, T: Output + 'static>(
    definition: Definition,
    number_type: DataType,
    decode: fn([u8; N]) -> T,
) -> ScalarUDF {
    definition.with_rows(&[Varbinary], number_type, move |call| {
        call.map_rows(|bytes: &[u8]| {
            bytes
                .try_into()
                .map(decode)
                .map_err(|_| exec_datafusion_err!("expected {N} bytes, but found {}", bytes.len()))
        })
    })
}

fn create_hash<B: AsRef<[u8]> + 'static>(
    definition: Definition,
    hash: fn(&[u8]) -> B,
) -> ScalarUDF {
    definition.with_rows(&[Varbinary], Binary, move |call| {
        map_to_bytes(call, |bytes| Ok(hash(bytes)))
    })
}

fn create_hmac<D: EagerHash>(definition: Definition) -> ScalarUDF {
    definition.with_rows(&[Varbinary], Binary, |call| {
        map_to_bytes(call, |(bytes, key): (&[u8], &[u8])| {
            let mac = Hmac::<D>::new_from_slice(key)
                .ok()
                .filter(|_| !key.is_empty());
            let mac = mac.ok_or_else(|| exec_datafusion_err!("the key must not be empty"))?;
            Ok(mac.chain_update(bytes).finalize().into_bytes())
        })
    })
}
