use super::*;

const TEXT: &[u8] = b"1,echo echo echo echo echo echo echo echo echo echo echo echo end\n2,\\N\n";
/// `TEXT`, compressed by lzop 1.04.
const LZOP_STREAM: &[u8] = include_bytes!("../../tests/data/echo.lzo");

fn decompress(codec: Codec, stored: &[u8]) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    codec.decompress(stored, 1 << 20, &mut out).map(|()| out)
}

#[test]
fn concatenated_streams_are_all_read() {
    let large = b"0123456789abc".repeat(11_000);
    for codec in Codec::WRITABLE {
        let parts: [&[u8]; 4] = [b"one\ntw", b"", &large, b"o\n"];
        let stored = parts.map(|part| codec.compress(part).unwrap()).concat();
        assert!(decompress(codec, &stored).unwrap() == parts.concat());
    }
}

#[test]
fn gzip_members_of_equal_size_are_all_read() {
    let member = Codec::Gzip.compress(TEXT).unwrap();
    for count in 1..4 {
        assert_eq!(
            decompress(Codec::Gzip, &member.repeat(count)).unwrap(),
            TEXT.repeat(count)
        );
    }
}

#[test]
fn truncated_stream_is_an_error() {
    for codec in Codec::WRITABLE {
        let stored = codec.compress(b"alpha,1\nbeta,2\ngamma,3\n").unwrap();
        for length in 1..stored.len() {
            let result = decompress(codec, &stored[..length]);
            assert!(result.is_err(), "{codec:?} truncated to {length} bytes");
        }
    }
}

#[test]
fn output_past_the_limit_is_an_error() {
    let stored = Codec::Zstd.compress(&vec![0; 2 << 20]).unwrap();
    assert!(decompress(Codec::Zstd, &stored).is_err());
}

/// Returns `TEXT` as the command-line tool of each codec compresses it.
fn list_tool_streams() -> [(Codec, Vec<u8>); 4] {
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(TEXT).unwrap();
    let mut snappy = snap::write::FrameEncoder::new(Vec::new());
    snappy.write_all(TEXT).unwrap();
    [
        (Codec::Lz4, lz4.finish().unwrap()),
        (Codec::Snappy, snappy.into_inner().unwrap()),
        (Codec::Xz, liblzma::encode_all(TEXT, 6).unwrap()),
        (Codec::Lzop, LZOP_STREAM.into()),
    ]
}

#[test]
fn concatenated_streams_of_command_line_tools_are_all_read() {
    for (codec, stored) in list_tool_streams() {
        let text = decompress(codec, &stored.repeat(2)).unwrap();
        assert_eq!(text, TEXT.repeat(2), "{codec:?}");
    }
}

#[test]
fn truncated_stream_of_a_command_line_tool_is_an_error() {
    for (codec, stored) in list_tool_streams() {
        // The 10 bytes of Snappy's stream identifier are a complete empty stream.
        for length in (1..stored.len()).filter(|&length| (codec, length) != (Codec::Snappy, 10)) {
            let result = decompress(codec, &stored[..length]);
            assert!(result.is_err(), "{codec:?} truncated to {length} bytes");
        }
    }
}

#[test]
fn lzop_checksum_detects_a_changed_literal() {
    let mut stored = LZOP_STREAM.to_vec();
    let index = stored.iter().position(|&byte| byte == b',').unwrap();
    stored[index] = b';';
    assert!(decompress(Codec::Lzop, &stored).is_err());
}

#[test]
fn only_the_extension_selects_the_codec() {
    assert_eq!(
        Codec::from_file_name("a.gz/b.bz2").unwrap(),
        Some(Codec::Bzip2)
    );
    assert_eq!(Codec::from_file_name("a.gz.txt").unwrap(), None);
    assert!(Codec::from_file_name("a.zip").is_err());
}
