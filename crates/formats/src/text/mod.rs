//! Text files: lines in any of Hadoop's codecs, with a line SerDe for the rows.

mod lines;
mod positions;
mod skipped_lines;
mod writer;

use std::ops::Range;
use std::sync::Arc;

use datafusion_hive_model::{Field, Result};

use self::lines::LineReader;
use self::writer::TextWriter;
use crate::batches::{build_batches, create_declared_reader, create_empty_batches};
use crate::charset::Charset;
use crate::codec::{Codec, TableCodec};
use crate::format::FileFormat;
use crate::line_serde::LineSerDe;
use crate::loss::MAX_QUOTED_BYTES;
use crate::settings::Settings;
use crate::{Batches, FileReader, FileWriter, Input, ReadOptions, Sink, WriteOptions};

/// The block offsets that hadoop-lzo stores beside an lzop file. They are not rows.
const LZO_INDEX_EXTENSION: &str = ".lzo.index";

#[derive(Clone)]
pub(crate) struct TextFile {
    pub(crate) serde: Arc<dyn LineSerDe>,
    pub(crate) charset: Charset,
    pub(crate) codec: TableCodec,
    pub(crate) header_line_count: usize,
    pub(crate) footer_line_count: usize,
}

impl TextFile {
    pub(crate) fn new(serde: Arc<dyn LineSerDe>, settings: &Settings) -> Result<Self> {
        Ok(Self {
            serde,
            charset: Charset::new(settings)?,
            codec: TableCodec::new(settings),
            header_line_count: settings.get_count("skip.header.line.count")?,
            footer_line_count: settings.get_count("skip.footer.line.count")?,
        })
    }

    /// `first_line` is called only after an error, since it may read the file up to the split.
    fn read(
        &self,
        mut lines: LineReader,
        first_line: impl Fn() -> Result<u64> + Send + 'static,
        declared: &[Field],
        options: &ReadOptions,
    ) -> Result<Batches> {
        let mut decoder = self.serde.create_decoder(declared, &options.columns)?;
        let charset = self.charset;
        build_batches(declared, options, move |out| {
            let lines = lines.next_chunk()?;
            let decoded = match lines {
                Some(lines) => decoder.decode_lines(&charset.decode(lines), out),
                None => decoder.finish(out),
            };
            match (decoded, decoder.failed_line()) {
                (Err(error), Some(line)) => {
                    Err(error.context(format!("line {}", first_line()? + line)))
                }
                (decoded, _) => decoded.map(|()| lines.map(<[u8]>::len)),
            }
        })
    }
}

impl FileFormat for TextFile {
    /// One header line always belongs to the first split. Further header lines may not, and a
    /// footer may start before the last split.
    fn can_split(&self, file_name: &str) -> bool {
        matches!(Codec::from_file_name(file_name), Ok(None))
            && self.header_line_count <= 1
            && self.footer_line_count == 0
    }

    fn open(
        &self,
        file_name: &str,
        input: Arc<dyn Input>,
        declared: &[Field],
    ) -> Result<Box<dyn FileReader>> {
        let codec = Codec::from_file_name(file_name)?;
        let (file, can_split) = (self.clone(), self.can_split(file_name));
        let is_index = file_name.ends_with(LZO_INDEX_EXTENSION);
        Ok(create_declared_reader(
            declared,
            move |declared, options| {
                if is_index {
                    return Ok(create_empty_batches());
                }
                let Range { mut start, mut end } = options.range;
                if can_split {
                    (start, end) = (
                        file.find_row_start(&input, start)?,
                        file.find_row_start(&input, end)?,
                    );
                }
                let lines = match start {
                    _ if start >= end.min(input.size()) => return Ok(create_empty_batches()),
                    _ if can_split => {
                        LineReader::open_split(input.clone(), start..end, file.header_line_count)
                    }
                    0 => LineReader::open_whole_file(
                        input.clone(),
                        codec,
                        file.header_line_count,
                        file.footer_line_count,
                    )?,
                    _ => return Ok(create_empty_batches()),
                };
                let first_line = {
                    let file = file.clone();
                    move || file.get_first_line_number(&input, start)
                };
                file.read(lines, first_line, declared, options)
            },
        ))
    }

    fn find_skipped_data(
        &self,
        file_name: &str,
        input: &Arc<dyn Input>,
        declared: &[Field],
    ) -> Result<Option<String>> {
        let line = self.find_skipped_content(input, Codec::from_file_name(file_name)?, declared)?;
        Ok(line.map(|line| {
            let line = &line[..line.floor_char_boundary(MAX_QUOTED_BYTES)];
            format!("the header or footer line {line:?}")
        }))
    }

    fn create(
        &self,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Box<dyn FileWriter>> {
        Ok(Box::new(TextWriter::new(self, fields, options, sink)?))
    }

    fn extension(&self, options: &WriteOptions) -> &'static str {
        let codec = self.codec.select_codec(options).ok().flatten();
        codec.map_or("", Codec::extension)
    }
}
