//! Hadoop's compression codecs, as text files, SequenceFiles and RCFiles use them.

mod blocks;
pub(crate) mod deflate;
pub(crate) mod file;
pub(crate) mod lzo;
mod lzop;
pub(crate) mod snappy;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead, Read, Write};

use datafusion_hive_model::{Error, Result};
use flate2::bufread::ZlibDecoder;
use lz4_flex::frame::FrameDecoder;

use self::blocks::{BlockCodec, BlockReader, BlockWriter};
use self::lzop::LzopReader;
use crate::format::get_simple_name;
use crate::settings::Settings;
use crate::stream::{convert_read_error, convert_write_error};
use crate::{Compression, WriteOptions};

const PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// Extensions of unsupported codecs. Reading such files as plain text would return invalid rows.
const UNSUPPORTED_EXTENSIONS: [&str; 2] = [".zip", ".br"];

/// The first bytes of what the command-line tools write. As a size in Hadoop's framing, each would
/// be implausibly large.
const LZ4_FRAME_MAGIC: &[u8] = b"\x04\x22\x4d\x18";
const SNAPPY_FRAME_MAGIC: &[u8] = b"\xff\x06\0\0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    Gzip,
    Bzip2,
    Deflate,
    Zstd,
    Snappy,
    Lz4,
    Lzo,
    Lzop,
    Xz,
}

impl Codec {
    const WRITABLE: [Self; 6] = [
        Self::Gzip,
        Self::Bzip2,
        Self::Deflate,
        Self::Zstd,
        Self::Snappy,
        Self::Lz4,
    ];

    fn iter_all() -> impl Iterator<Item = Self> {
        (Self::WRITABLE.into_iter()).chain([Self::Lzo, Self::Lzop, Self::Xz])
    }

    /// The name in settings, the extension and the Java class.
    fn get_names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Gzip => ("GZIP", ".gz", "GzipCodec"),
            Self::Bzip2 => ("BZIP2", ".bz2", "BZip2Codec"),
            Self::Deflate => ("DEFLATE", ".deflate", "DefaultCodec"),
            Self::Zstd => ("ZSTD", ".zst", "ZStandardCodec"),
            Self::Snappy => ("SNAPPY", ".snappy", "SnappyCodec"),
            Self::Lz4 => ("LZ4", ".lz4", "Lz4Codec"),
            Self::Lzo => ("LZO", ".lzo_deflate", "LzoCodec"),
            Self::Lzop => ("LZOP", ".lzo", "LzopCodec"),
            Self::Xz => ("XZ", ".xz", "XZCodec"),
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        self.get_names().1
    }

    /// A text file's codec. As in Hadoop, only the extension of `name` determines it.
    pub(crate) fn from_file_name(name: &str) -> Result<Option<Self>> {
        if let Some(extension) = UNSUPPORTED_EXTENSIONS
            .iter()
            .find(|end| name.ends_with(*end))
        {
            return Err(Error::unsupported(format!(
                "the compression of {extension} files is not supported"
            )));
        }
        Ok(Self::iter_all().find(|codec| name.ends_with(codec.extension())))
    }

    /// The codec that a file's header names.
    pub(crate) fn from_class_name(class: &str) -> Result<Self> {
        // The LZO and xz codecs come from other packages than Hadoop's.
        let name = get_simple_name(class).replace("DeflateCodec", "DefaultCodec");
        Self::iter_all()
            .find(|codec| codec.get_names().2 == name)
            .ok_or_else(|| Error::unsupported(format!("codec '{class}' is not supported")))
    }

    pub(crate) fn class_name(self) -> String {
        format!("{PACKAGE}{}", self.get_names().2)
    }

    /// Decompresses all the concatenated streams in `source`.
    pub(crate) fn create_reader<'a>(
        self,
        mut source: impl BufRead + Send + 'a,
    ) -> Result<Box<dyn Read + Send + 'a>> {
        let start = source.fill_buf().map_err(convert_read_error)?;
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Deflate => Box::new(MultiZlibDecoder(Some(ZlibDecoder::new(source)))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(source).map_err(convert_read_error)?),
            Self::Snappy if start.starts_with(SNAPPY_FRAME_MAGIC) => {
                Box::new(snap::read::FrameDecoder::new(source))
            }
            Self::Lz4 if start.starts_with(LZ4_FRAME_MAGIC) => {
                Box::new(MultiLz4Decoder(FrameDecoder::new(source)))
            }
            Self::Lzo => Box::new(BlockReader::new(BlockCodec::Lzo, source)),
            Self::Lzop => Box::new(LzopReader::new(source)),
            Self::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(source)),
            Self::Snappy => Box::new(BlockReader::new(BlockCodec::Snappy, source)),
            Self::Lz4 => Box::new(BlockReader::new(BlockCodec::Lz4, source)),
        })
    }

    /// Appends the decompressed bytes of `stored`, at most `limit`, to `out`. It allocates no more
    /// than `stored` can expand to.
    pub(crate) fn decompress(self, stored: &[u8], limit: usize, out: &mut Vec<u8>) -> Result<()> {
        if stored.is_empty()
            || self == Self::Gzip && deflate::decompress_gzip_member(stored, out, limit)
        {
            return Ok(());
        }
        let mut reader = self.create_reader(stored)?.take(limit as u64 + 1);
        if reader.read_to_end(out).map_err(convert_read_error)? > limit {
            return Err(Error::corrupt(format!(
                "a compressed block exceeds the limit of {limit} bytes when decompressed"
            )));
        }
        Ok(())
    }

    /// Compresses into `sink` as one stream.
    pub(crate) fn create_writer<'a>(
        self,
        sink: impl Write + Send + 'a,
    ) -> Result<Box<dyn Compressor + 'a>> {
        let level = flate2::Compression::default();
        Ok(match self {
            Self::Gzip => Box::new(flate2::write::GzEncoder::new(sink, level)),
            Self::Bzip2 => Box::new(bzip2::write::BzEncoder::new(sink, Default::default())),
            Self::Deflate => Box::new(flate2::write::ZlibEncoder::new(sink, level)),
            Self::Zstd => Box::new(zstd::Encoder::new(sink, 0).map_err(convert_write_error)?),
            Self::Snappy => Box::new(BlockWriter::new(BlockCodec::Snappy, sink)),
            Self::Lz4 => Box::new(BlockWriter::new(BlockCodec::Lz4, sink)),
            Self::Lzo | Self::Lzop | Self::Xz => {
                let name = self.get_names().0;
                return Err(Error::unsupported(format!(
                    "writing {name} is not supported"
                )));
            }
        })
    }

    /// The approximate memory in bytes that an open `create_writer` stream uses.
    pub(crate) fn estimate_writer_memory(self) -> usize {
        match self {
            Self::Zstd => 4 << 20,
            Self::Bzip2 => 8 << 20,
            _ => 400 << 10,
        }
    }

    /// Compresses `data` as one complete stream.
    pub(crate) fn compress(self, data: &[u8]) -> Result<Vec<u8>> {
        let mut stored = Vec::new();
        let mut writer = self.create_writer(&mut stored)?;
        writer.write_all(data).map_err(convert_write_error)?;
        writer.end().map_err(convert_write_error)?;
        Ok(stored)
    }
}

/// Athena's `write.compression` table property. It is validated only when a file is written.
#[derive(Clone)]
pub(crate) struct TableCodec(Option<String>);

impl TableCodec {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self(settings.get("write.compression").map(str::to_uppercase))
    }

    /// The codec in `options`, else the table's, else none.
    pub(crate) fn select_codec(&self, options: &WriteOptions) -> Result<Option<Codec>> {
        Ok(match (options.compression, self.0.as_deref()) {
            (Some(Compression::None), _) | (None, None | Some("NONE" | "UNCOMPRESSED")) => None,
            (Some(Compression::Snappy), _) => Some(Codec::Snappy),
            (Some(Compression::Lz4), _) => Some(Codec::Lz4),
            (Some(Compression::Zstd), _) => Some(Codec::Zstd),
            (Some(Compression::Gzip), _) => Some(Codec::Gzip),
            (None, Some(name)) => {
                let codec = Codec::WRITABLE
                    .into_iter()
                    .find(|codec| codec.get_names().0 == name);
                Some(codec.ok_or_else(|| {
                    Error::unsupported(format!("write.compression '{name}' is not supported"))
                        .with_help("use NONE, GZIP, BZIP2, DEFLATE, ZSTD, SNAPPY or LZ4")
                })?)
            }
        })
    }
}

/// An output stream that must be finalized.
pub(crate) trait Compressor: Write + Send {
    /// Writes the stream's trailer and flushes the sink.
    fn end(self: Box<Self>) -> io::Result<()>;
}

macro_rules! compressors {
    ($($encoder:ty),*) => {$(
        impl<W: Write + Send> Compressor for $encoder {
            fn end(self: Box<Self>) -> io::Result<()> {
                self.finish()?.flush()
            }
        }
    )*};
}

compressors!(
    flate2::write::GzEncoder<W>,
    flate2::write::ZlibEncoder<W>,
    bzip2::write::BzEncoder<W>,
    zstd::Encoder<'static, W>,
    BlockWriter<W>
);

impl Compressor for crate::Sink {
    fn end(mut self: Box<Self>) -> io::Result<()> {
        self.flush()
    }
}

/// Reads concatenated zlib streams, as Hadoop's `DecompressorStream` does.
struct MultiZlibDecoder<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for MultiZlibDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let length = stream.read(buffer)?;
            if length > 0 || buffer.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
            self.0 = self.0.take().map(|old| ZlibDecoder::new(old.into_inner()));
        }
        Ok(0)
    }
}

/// Reads concatenated LZ4 frames. The crate's decoder reports the end of each.
struct MultiLz4Decoder<R: Read>(FrameDecoder<R>);

impl<R: BufRead> Read for MultiLz4Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.0.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.0.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
        }
    }
}
