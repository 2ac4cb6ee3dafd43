//! Functions that encode, digest and encrypt bytes. A string stands for its UTF-8 bytes.

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockSizeUser, KeyInit, consts::U16};
use aes::{Aes128, Aes192, Aes256, Block};
use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{Binary, Int64, Utf8View};
use data_encoding::{BASE64, HEXLOWER, HEXUPPER, HEXUPPER_PERMISSIVE};
use datafusion_common::{Result, exec_datafusion_err, exec_err};
use datafusion_expr::ScalarUDF;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use crate::call::Call;
use crate::definition::{Definition, define};
use crate::hive::cast::UNCONVERTED;

const AES_BLOCK_SIZE: usize = 16;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "hex(value)",
            "Returns an integer, or the bytes of a string, as hexadecimal digits.",
        )
        .with_converted_rows([UNCONVERTED], Utf8View, |call| {
            match call.get_type(0).is_integer() {
                true => call.map_rows(|number: i64| Ok(format!("{number:X}"))),
                false => call
                    .convert_arguments(&[Binary])?
                    .map_rows(|bytes| Ok(HEXUPPER.encode(bytes))),
            }
        }),
        define(
            "unhex(text)",
            "Decodes hexadecimal digits, or returns NULL.",
        )
        .with_converted_rows([Utf8View], Binary, |call| {
            call.write_bytes(|text: &str, output| {
                let padding = if text.len() % 2 == 1 { "0" } else { "" };
                Ok(HEXUPPER_PERMISSIVE
                    .decode([padding, text].concat().as_bytes())
                    .map(|bytes| output.extend(bytes))
                    .is_ok())
            })
        }),
        define("base64(bytes)", "Encodes bytes in Base64.").with_converted_rows(
            [Binary],
            Utf8View,
            |call| call.map_rows(|bytes| Ok(BASE64.encode(bytes))),
        ),
        define(
            "unbase64(text)",
            "Decodes Base64, and skips characters outside its alphabet.",
        )
        .with_converted_rows([Utf8View], Binary, |call| {
            call.write_bytes(|text, output| {
                decode_base64(text, output);
                Ok(())
            })
        }),
        define(
            "encode(text, charset)",
            "Encodes text in US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE or UTF-16.",
        )
        .with_converted_rows([Utf8View], Binary, |call| {
            call.write_bytes(|(text, charset), output| {
                Charset::parse(charset)?.encode(text, output)
            })
        }),
        define(
            "decode(bytes, charset)",
            "Decodes bytes in one of the character sets of `encode`.",
        )
        .with_converted_rows([Binary, Utf8View], Utf8View, |call| {
            call.map_rows(|(bytes, charset)| {
                Charset::parse(charset)?
                    .decode(bytes)
                    .ok_or_else(|| exec_datafusion_err!("the bytes are not valid {charset}"))
            })
        }),
        create_digest::<Md5>(define(
            "md5(value)",
            "Returns the MD5 digest as hexadecimal digits.",
        )),
        create_digest::<Sha1>(
            define(
                "sha1(value)",
                "Returns the SHA-1 digest as hexadecimal digits.",
            )
            .with_alias("sha"),
        ),
        define(
            "sha2(value, bit_count)",
            "Returns the SHA-224, -256, -384 or -512 digest as hexadecimal digits. 0 means 256.",
        )
        .with_converted_rows([Binary, Int64], Utf8View, |call| {
            call.write_text(|(bytes, bit_count): (&[u8], i64), output| {
                match bit_count {
                    224 => push_digest::<Sha224>(bytes, output),
                    0 | 256 => push_digest::<Sha256>(bytes, output),
                    384 => push_digest::<Sha384>(bytes, output),
                    512 => push_digest::<Sha512>(bytes, output),
                    _ => {}
                }
                Ok(!output.is_empty())
            })
        }),
        define("crc32(value)", "Returns the CRC-32 checksum.").with_converted_rows(
            [Binary],
            Int64,
            |call| call.map_rows(|bytes| Ok(i64::from(crc32fast::hash(bytes)))),
        ),
        define(
            "aes_encrypt(value, key)",
            "Encrypts with AES in ECB mode. Returns NULL unless key has 16, 24 or 32 bytes.",
        )
        .with_converted_rows([Binary], Binary, |call| apply_aes(call, true)),
        define(
            "aes_decrypt(bytes, key)",
            "Reverses `aes_encrypt`, or returns NULL.",
        )
        .with_converted_rows([Binary], Binary, |call| apply_aes(call, false)),
    ]
}

fn push_digest<D: Digest>(bytes: &[u8], output: &mut String) {
    HEXLOWER.encode_append(&D::digest(bytes), output);
}

fn create_digest<D: Digest + 'static>(definition: Definition) -> ScalarUDF {
    definition.with_converted_rows([Binary], Utf8View, |call| {
        call.write_text(|bytes, output| {
            push_digest::<D>(bytes, output);
            Ok(())
        })
    })
}

/// Follows Commons Codec, which takes both alphabets and stops at the padding.
fn decode_base64(text: &str, output: &mut Vec<u8>) {
    let (mut bits, mut bit_count) = (0_u32, 0);
    for symbol in text.bytes().take_while(|symbol| *symbol != b'=') {
        let value = match symbol {
            b'A'..=b'Z' => symbol - b'A',
            b'a'..=b'z' => symbol - b'a' + 26,
            b'0'..=b'9' => symbol - b'0' + 52,
            b'+' | b'-' => 62,
            b'/' | b'_' => 63,
            _ => continue,
        };
        (bits, bit_count) = (bits << 6 | u32::from(value), bit_count + 6);
        if bit_count >= 8 {
            bit_count -= 8;
            output.push((bits >> bit_count) as u8);
        }
    }
}

#[derive(Clone, Copy)]
enum Charset {
    /// One byte for each character up to the given code.
    SingleByte(u8),
    Utf8,
    Utf16 {
        is_big_endian: bool,
        has_byte_order_mark: bool,
    },
}

impl Charset {
    fn parse(name: &str) -> Result<Self> {
        let utf16 = |is_big_endian, has_byte_order_mark| Self::Utf16 {
            is_big_endian,
            has_byte_order_mark,
        };
        Ok(match name.to_ascii_uppercase().as_str() {
            "US-ASCII" | "ASCII" => Self::SingleByte(0x7f),
            "ISO-8859-1" | "LATIN1" => Self::SingleByte(0xff),
            "UTF-8" | "UTF8" => Self::Utf8,
            "UTF-16" => utf16(true, true),
            "UTF-16BE" => utf16(true, false),
            "UTF-16LE" => utf16(false, false),
            _ => return exec_err!("the character set '{name:.200}' is not supported"),
        })
    }

    fn encode(self, text: &str, output: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::SingleByte(max_code) => {
                for character in text.chars() {
                    let code = u8::try_from(character)
                        .ok()
                        .filter(|code| *code <= max_code);
                    output.push(code.ok_or_else(|| {
                        exec_datafusion_err!("the character set has no '{character}'")
                    })?);
                }
            }
            Self::Utf8 => output.extend_from_slice(text.as_bytes()),
            Self::Utf16 {
                is_big_endian,
                has_byte_order_mark,
            } => {
                let units = (has_byte_order_mark && !text.is_empty())
                    .then_some(0xfeff)
                    .into_iter()
                    .chain(text.encode_utf16());
                output.extend(units.flat_map(if is_big_endian {
                    u16::to_be_bytes
                } else {
                    u16::to_le_bytes
                }));
            }
        }
        Ok(())
    }

    fn decode(self, bytes: &[u8]) -> Option<String> {
        match self {
            Self::SingleByte(max_code) => bytes
                .iter()
                .map(|&code| (code <= max_code).then_some(char::from(code)))
                .collect(),
            Self::Utf8 => String::from_utf8(bytes.to_vec()).ok(),
            Self::Utf16 {
                is_big_endian,
                has_byte_order_mark,
            } => match bytes {
                [0xfe, 0xff, rest @ ..] if has_byte_order_mark => String::from_utf16be(rest).ok(),
                [0xff, 0xfe, rest @ ..] if has_byte_order_mark => String::from_utf16le(rest).ok(),
                _ if is_big_endian => String::from_utf16be(bytes).ok(),
                _ => String::from_utf16le(bytes).ok(),
            },
        }
    }
}

fn apply_aes(call: &Call, encrypts: bool) -> Result<ArrayRef> {
    call.write_bytes(|(input, key): (&[u8], &[u8]), output| {
        output.extend_from_slice(input);
        Ok(match key.len() {
            16 => apply_cipher::<Aes128>(key, encrypts, output),
            24 => apply_cipher::<Aes192>(key, encrypts, output),
            _ => apply_cipher::<Aes256>(key, encrypts, output),
        }
        .is_some())
    })
}

/// Transforms `bytes` in place, with PKCS #7 padding. Returns `None` for an invalid key or padding.
fn apply_cipher<C>(key: &[u8], encrypts: bool, bytes: &mut Vec<u8>) -> Option<()>
where
    C: KeyInit + BlockCipherEncrypt + BlockCipherDecrypt + BlockSizeUser<BlockSize = U16>,
{
    let cipher = C::new_from_slice(key).ok()?;
    if encrypts {
        let padding = AES_BLOCK_SIZE - bytes.len() % AES_BLOCK_SIZE;
        bytes.extend(std::iter::repeat_n(padding as u8, padding));
    }
    let (blocks, []) = bytes.as_chunks_mut::<AES_BLOCK_SIZE>() else {
        return None;
    };
    for block in blocks.iter_mut().map(<&mut Block>::from) {
        if encrypts {
            cipher.encrypt_block(block)
        } else {
            cipher.decrypt_block(block)
        }
    }
    if !encrypts && let Some(&padding) = bytes.last() {
        let length = bytes.len().checked_sub(padding.into())?;
        let is_valid = (1..=AES_BLOCK_SIZE).contains(&padding.into())
            && bytes[length..].iter().all(|byte| *byte == padding);
        is_valid.then(|| bytes.truncate(length))?;
    }
    Some(())
}
