//! RCFile: row groups that store each column's cells contiguously, as text or as LazyBinary.
//!
//! Columns match by position. The file says nothing of their types, calendar or time zone.

mod lengths;
mod reader;
mod writer;

use std::sync::Arc;

use datafusion_hive_model::{Field, Result};

use self::writer::RcWriter;
use crate::batches::{create_declared_reader, create_empty_batches};
use crate::codec::TableCodec;
use crate::format::FileFormat;
use crate::hadoop::SplitReader;
use crate::lazy::DelimitedSyntax;
use crate::settings::Settings;
use crate::{FileReader, FileWriter, Input, Sink, WriteOptions};

pub(crate) struct RcFile {
    /// ColumnarSerDe's settings, or `None` for LazyBinaryColumnarSerDe.
    syntax: Option<Arc<DelimitedSyntax>>,
    codec: TableCodec,
}

impl RcFile {
    pub(crate) fn new_binary(settings: &Settings) -> Self {
        Self {
            syntax: None,
            codec: TableCodec::new(settings),
        }
    }

    pub(crate) fn new_text(settings: &Settings) -> Result<Self> {
        Ok(Self {
            syntax: Some(Arc::new(DelimitedSyntax::new(settings)?)),
            ..Self::new_binary(settings)
        })
    }
}

impl FileFormat for RcFile {
    fn open(
        &self,
        _file_name: &str,
        input: Arc<dyn Input>,
        declared: &[Field],
    ) -> Result<Box<dyn FileReader>> {
        let syntax = self.syntax.clone();
        Ok(create_declared_reader(
            declared,
            move |declared, options| match SplitReader::open(input, &options.range)? {
                Some(split) => reader::read_batches(split, syntax, declared, options),
                None => Ok(create_empty_batches()),
            },
        ))
    }

    fn create(
        &self,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Box<dyn FileWriter>> {
        let (syntax, codec) = (self.syntax.clone(), self.codec.select_codec(options)?);
        Ok(Box::new(RcWriter::new(syntax, codec, fields, sink)?))
    }
}
