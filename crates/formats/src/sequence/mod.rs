//! SequenceFiles whose values are rows for a line SerDe. Hive ignores the keys.

mod reader;
mod writer;

use std::sync::Arc;

use datafusion_hive_model::{Field, Result};

use self::writer::SequenceWriter;
use crate::batches::{create_declared_reader, create_empty_batches};
use crate::format::FileFormat;
use crate::hadoop::SplitReader;
use crate::text::TextFile;
use crate::{FileReader, FileWriter, Input, Sink, WriteOptions};

/// The settings of a text file all apply, with records in place of lines.
pub(crate) struct SequenceFile(pub(crate) TextFile);

impl FileFormat for SequenceFile {
    fn can_split(&self, _file_name: &str) -> bool {
        self.0.header_line_count == 0 && self.0.footer_line_count == 0
    }

    fn open(
        &self,
        file_name: &str,
        input: Arc<dyn Input>,
        declared: &[Field],
    ) -> Result<Box<dyn FileReader>> {
        let (settings, can_split) = (self.0.clone(), self.can_split(file_name));
        Ok(create_declared_reader(
            declared,
            move |declared, options| {
                let range = match options.range.contains(&0) {
                    _ if can_split => options.range.clone(),
                    true => 0..u64::MAX,
                    false => 0..0,
                };
                match SplitReader::open(input, &range)? {
                    Some(split) => reader::read_batches(split, &settings, declared, options),
                    None => Ok(create_empty_batches()),
                }
            },
        ))
    }

    fn find_skipped_data(
        &self,
        _file_name: &str,
        _input: &Arc<dyn Input>,
        _declared: &[Field],
    ) -> Result<Option<String>> {
        Ok((self.0.header_line_count + self.0.footer_line_count > 0)
            .then(|| "its header or footer records".into()))
    }

    fn create(
        &self,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Box<dyn FileWriter>> {
        let writer = SequenceWriter::new(&self.0, fields, options, sink)?;
        Ok(Box::new(writer))
    }
}
