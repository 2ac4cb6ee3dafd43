//! Avro object container files.
//!
//! The decoder is our own, because it has to resolve a file's schema against the table's in full
//! and to skip unprojected fields without decoding them.

mod binary;
mod codec;
mod container;
mod decode;
mod default;
mod derive;
mod encode;
mod fast_skip;
mod parse;
mod read;
mod resolve;
mod schema;
mod write;

use std::sync::Arc;

use datafusion_hive_model::{Error, Field, Result};

use self::codec::BlockCodec;
use self::read::AvroReader;
use self::schema::Member;
pub use self::schema::avro_columns;
use self::write::AvroWriter;
use crate::format::FileFormat;
use crate::settings::Settings;
use crate::{FileReader, FileWriter, Input, Sink, WriteOptions};

pub(crate) struct Avro {
    literal: Option<SchemaLiteral>,
    /// Whether the table's schema is in a file that the caller has not turned into a literal.
    has_unresolved_url: bool,
    /// The codec that the table names, which is validated only when a file is written.
    codec: Option<String>,
}

/// A schema with its text.
#[derive(Clone)]
struct SchemaLiteral {
    json: String,
    members: Arc<[Member]>,
}

impl SchemaLiteral {
    fn parse(json: String) -> Result<Self> {
        let members = parse::parse_record(&json)?;
        Ok(Self { json, members })
    }
}

impl Avro {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        // Hive cannot remove a SerDe property, so the value `none` means that the property is
        // unset.
        let get = |key| settings.get(key).filter(|value| *value != "none");
        let literal = get("avro.schema.literal");
        let literal = literal.map(|json| {
            SchemaLiteral::parse(
                encoding_rs::UTF_8
                    .decode_with_bom_removal(json.as_bytes())
                    .0
                    .into(),
            )
        });
        let keys = [
            "avro.output.codec",
            "write.avro.compression-codec",
            "write.compression",
        ];
        let codec = keys.into_iter().find_map(|key| settings.get(key));
        Ok(Self {
            has_unresolved_url: literal.is_none() && get("avro.schema.url").is_some(),
            literal: literal
                .transpose()
                .map_err(|error| error.context("avro.schema.literal"))?,
            codec: codec.map(str::to_lowercase),
        })
    }
}

impl FileFormat for Avro {
    fn open(
        &self,
        _file_name: &str,
        input: Arc<dyn Input>,
        _declared: &[Field],
    ) -> Result<Box<dyn FileReader>> {
        if self.has_unresolved_url {
            return Err(Error::invalid(
                "the schema at avro.schema.url must be passed as avro.schema.literal",
            ));
        }
        let reader_fields = self.literal.as_ref().map(|literal| &literal.members);
        Ok(Box::new(AvroReader::open(input, reader_fields)?))
    }

    fn create(
        &self,
        fields: &[Field],
        options: &WriteOptions,
        sink: Sink,
    ) -> Result<Box<dyn FileWriter>> {
        let codec = BlockCodec::select_codec(options.compression, self.codec.as_deref())?;
        let writer = AvroWriter::create(fields, self.literal.as_ref(), codec, sink)?;
        Ok(Box::new(writer))
    }

    fn extension(&self, _options: &WriteOptions) -> &'static str {
        ".avro"
    }
}
