//! The formats that Trino names, and the Java classes that stand for them in a metastore.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::StorageDescriptor;

/// A value of Trino's `format` table property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the variants are Trino's own format names")]
pub enum StorageFormat {
    Orc,
    Parquet,
    Avro,
    RcBinary,
    RcText,
    SequenceFile,
    Json,
    OpenxJson,
    TextFile,
    Csv,
    Regex,
}

struct FormatClasses {
    name: &'static str,
    serde: &'static str,
    container: (&'static str, &'static str),
}

const TEXT: (&str, &str) = (
    "org.apache.hadoop.mapred.TextInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
);
const RCFILE: (&str, &str) = (
    "org.apache.hadoop.hive.ql.io.RCFileInputFormat",
    "org.apache.hadoop.hive.ql.io.RCFileOutputFormat",
);
const SEQUENCE: (&str, &str) = (
    "org.apache.hadoop.mapred.SequenceFileInputFormat",
    "org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat",
);
const ORC: (&str, &str) = (
    "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
    "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
);
const PARQUET: (&str, &str) = (
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
);
const AVRO: (&str, &str) = (
    "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
    "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
);
const LAZY_SIMPLE: &str = "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe";

impl StorageFormat {
    /// Every format.
    pub const ALL: [Self; 11] = [
        Self::Orc,
        Self::Parquet,
        Self::Avro,
        Self::RcBinary,
        Self::RcText,
        Self::SequenceFile,
        Self::Json,
        Self::OpenxJson,
        Self::TextFile,
        Self::Csv,
        Self::Regex,
    ];

    /// The format of Trino's `name`, ignoring case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| format.get_classes().name.eq_ignore_ascii_case(name))
    }

    /// The format whose SerDe and input format `storage` names. Hive allows other pairs too.
    pub fn of(storage: &StorageDescriptor) -> Option<Self> {
        Self::ALL.into_iter().find(|format| {
            let classes = format.get_classes();
            classes.serde == storage.serde && classes.container.0 == storage.input_format
        })
    }

    /// Sets the three class names in `storage`.
    pub fn apply(self, storage: &mut StorageDescriptor) {
        let classes = self.get_classes();
        storage.serde = classes.serde.into();
        storage.input_format = classes.container.0.into();
        storage.output_format = classes.container.1.into();
    }

    fn get_classes(self) -> FormatClasses {
        let (name, serde, container) = match self {
            Self::Orc => ("ORC", "org.apache.hadoop.hive.ql.io.orc.OrcSerde", ORC),
            Self::Parquet => (
                "PARQUET",
                "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
                PARQUET,
            ),
            Self::Avro => ("AVRO", "org.apache.hadoop.hive.serde2.avro.AvroSerDe", AVRO),
            Self::RcBinary => (
                "RCBINARY",
                "org.apache.hadoop.hive.serde2.columnar.LazyBinaryColumnarSerDe",
                RCFILE,
            ),
            Self::RcText => (
                "RCTEXT",
                "org.apache.hadoop.hive.serde2.columnar.ColumnarSerDe",
                RCFILE,
            ),
            Self::SequenceFile => ("SEQUENCEFILE", LAZY_SIMPLE, SEQUENCE),
            Self::Json => ("JSON", "org.apache.hive.hcatalog.data.JsonSerDe", TEXT),
            Self::OpenxJson => ("OPENX_JSON", "org.openx.data.jsonserde.JsonSerDe", TEXT),
            Self::TextFile => ("TEXTFILE", LAZY_SIMPLE, TEXT),
            Self::Csv => ("CSV", "org.apache.hadoop.hive.serde2.OpenCSVSerde", TEXT),
            Self::Regex => ("REGEX", "org.apache.hadoop.hive.serde2.RegexSerDe", TEXT),
        };
        FormatClasses {
            name,
            serde,
            container,
        }
    }
}

impl fmt::Display for StorageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.get_classes().name)
    }
}
