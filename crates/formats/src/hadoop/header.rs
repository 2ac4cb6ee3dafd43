//! The header of a SequenceFile or RCFile. Old RCFiles have a SequenceFile's.

use datafusion_hive_model::{Error, Result};

use super::{BufferedInput, SYNC_ESCAPE, vint};
use crate::codec::Codec;

const SEQUENCE_MAGIC: [u8; 4] = *b"SEQ\x06";
const RCFILE_MAGIC: [u8; 4] = *b"RCF\x01";
const BYTES_WRITABLE: &str = "org.apache.hadoop.io.BytesWritable";
const TEXT: &str = "org.apache.hadoop.io.Text";
const RCFILE_VALUE: &str = "org.apache.hadoop.hive.ql.io.RCFile$ValueBuffer";
const COLUMN_COUNT: &str = "hive.io.rcfile.column.number";
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone, Copy)]
pub(crate) enum ContainerKind {
    Sequence {
        /// Whether records are compressed in blocks rather than one by one.
        blocks: bool,
        /// Whether a value is a `Text` rather than a `BytesWritable`.
        text: bool,
    },
    RcFile {
        columns: usize,
    },
}

pub(crate) struct Header {
    pub(crate) kind: ContainerKind,
    pub(crate) codec: Option<Codec>,
    sync: [u8; 16],
}

impl Header {
    pub(crate) fn new(kind: ContainerKind, codec: Option<Codec>) -> Self {
        let sync = uuid::Uuid::new_v4().into_bytes();
        Self { kind, codec, sync }
    }

    pub(crate) fn sync_marker(&self) -> [u8; 20] {
        let mut marker = [0; 20];
        marker[..4].copy_from_slice(&SYNC_ESCAPE.to_be_bytes());
        marker[4..].copy_from_slice(&self.sync);
        marker
    }

    pub(super) fn read(source: &mut BufferedInput) -> Result<Self> {
        let (value_class, [compressed, blocks]) = match source.read_array()? {
            RCFILE_MAGIC => (RCFILE_VALUE.into(), [source.read_slice(1)?[0], 0]),
            SEQUENCE_MAGIC => {
                read_name(source)?;
                (read_name(source)?, source.read_array()?)
            }
            [b'S', b'E', b'Q', version] | [b'R', b'C', b'F', version] => {
                return Err(Error::unsupported(format!(
                    "version {version} of SequenceFile or RCFile is not supported"
                )));
            }
            _ => return Err(Error::corrupt("the file is not a SequenceFile or RCFile")),
        };
        let codec = match compressed {
            0 => None,
            _ => Some(Codec::from_class_name(&read_name(source)?)?),
        };
        let mut columns = None;
        for _ in 0..source.read_length()? {
            let is_column_count = read_name(source)? == COLUMN_COUNT;
            if is_column_count {
                columns = read_name(source)?.parse::<u32>().ok();
            } else {
                read_name(source)?;
            }
        }
        let kind = match (value_class.as_str(), columns) {
            (TEXT | BYTES_WRITABLE, _) => ContainerKind::Sequence {
                blocks: blocks != 0,
                text: value_class == TEXT,
            },
            (RCFILE_VALUE, Some(columns)) => ContainerKind::RcFile {
                columns: columns as usize,
            },
            (RCFILE_VALUE, None) => {
                return Err(Error::corrupt(format!(
                    "the RCFile header has no {COLUMN_COUNT}"
                )));
            }
            _ => {
                return Err(Error::unsupported(format!(
                    "SequenceFile values of class {value_class:?} are not supported"
                )));
            }
        };
        let sync = source.read_array()?;
        Ok(Self { kind, codec, sync })
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let compressed = u8::from(self.codec.is_some());
        let mut metadata = Vec::new();
        match self.kind {
            ContainerKind::Sequence { blocks, text } => {
                out.extend(SEQUENCE_MAGIC);
                for class in [BYTES_WRITABLE, if text { TEXT } else { BYTES_WRITABLE }] {
                    vint::write_bytes(class.as_bytes(), &mut out);
                }
                out.extend([compressed, blocks.into()]);
            }
            ContainerKind::RcFile { columns } => {
                out.extend(RCFILE_MAGIC);
                out.push(compressed);
                metadata.push((COLUMN_COUNT, columns.to_string()));
            }
        }
        if let Some(codec) = self.codec {
            vint::write_bytes(codec.class_name().as_bytes(), &mut out);
        }
        out.extend((metadata.len() as i32).to_be_bytes());
        for (key, value) in metadata {
            vint::write_bytes(key.as_bytes(), &mut out);
            vint::write_bytes(value.as_bytes(), &mut out);
        }
        out.extend(self.sync);
        out
    }
}

/// Reads a `Text` value and truncates it to the maximum length of a name.
fn read_name(source: &mut BufferedInput) -> Result<String> {
    let length = source.read_vint_length()?;
    let name = String::from_utf8_lossy(source.peek(length.min(MAX_NAME_BYTES))?).into_owned();
    source.skip(length)?;
    Ok(name)
}
