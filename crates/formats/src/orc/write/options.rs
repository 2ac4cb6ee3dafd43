//! The table parameters that configure the writer, under Hive's names.

use std::ops::RangeInclusive;

use datafusion_hive_model::{Error, Field, Result};

use crate::iceberg_types::is_iceberg;
use crate::orc::codec::{Codec, DEFAULT_BLOCK_SIZE, MAX_BLOCK_SIZE};
use crate::orc::proto::{CompressionKind, Kind};
use crate::orc::schema::Column;
use crate::settings::Settings;
use crate::{Compression, WriteOptions};

pub(in crate::orc) struct OrcWriteOptions {
    pub(super) codec: Codec,
    pub(super) stripe_size: usize,
    /// The rows in a row group.
    pub(super) row_index_stride: usize,
    /// The rate of false positives for bloom filters.
    pub(super) fpp: f64,
    bloom_column_names: Vec<String>,
}

impl OrcWriteOptions {
    pub(in crate::orc) fn new(
        settings: &Settings,
        options: &WriteOptions,
        fields: &[Field],
    ) -> Result<Self> {
        let kind = match options.compression {
            Some(Compression::None) => CompressionKind::None,
            Some(Compression::Snappy) => CompressionKind::Snappy,
            Some(Compression::Lz4) => CompressionKind::Lz4,
            Some(Compression::Zstd) => CompressionKind::Zstd,
            Some(Compression::Gzip) => CompressionKind::Zlib,
            None => parse_table_codec(settings)?.unwrap_or(match is_iceberg(fields) {
                true => CompressionKind::Zstd,
                // Hive reads ZSTD only from version 4.
                false => CompressionKind::Snappy,
            }),
        };
        let block_size = parse_number_setting(
            settings,
            "orc.compress.size",
            DEFAULT_BLOCK_SIZE,
            1..=MAX_BLOCK_SIZE,
        )?;
        let stripe_size =
            parse_number_setting(settings, "orc.stripe.size", 64 << 20, 1..=usize::MAX)?;
        let bloom_names = settings
            .get("orc.bloom.filter.columns")
            .unwrap_or_default()
            .split(',');
        Ok(Self {
            codec: Codec { kind, block_size },
            // Trino cannot read a stream of 2 GiB or more.
            stripe_size: stripe_size.min(1 << 30),
            row_index_stride: parse_number_setting(
                settings,
                "orc.row.index.stride",
                10_000,
                1..=i32::MAX as usize,
            )?,
            fpp: parse_number_setting(settings, "orc.bloom.filter.fpp", 0.05, 1e-12..=1.0)?,
            bloom_column_names: bloom_names.map(|name| name.trim().into()).collect(),
        })
    }

    /// The ids of the columns that get bloom filters. Other types have no hash that readers agree
    /// on, and a name may refer to a dropped column, so neither is an error.
    pub(super) fn select_bloom_columns(&self, columns: &[Column]) -> Vec<usize> {
        use Kind::{Binary, Byte, Date, Double, Float, Int, Long, Short, String, Varchar};
        let chosen = columns.iter().filter(|column| {
            let mut names = self.bloom_column_names.iter();
            matches!(
                column.kind,
                Byte | Short | Int | Long | Float | Double | Date | String | Varchar | Binary
            ) && names.any(|name| name == "*" || name.eq_ignore_ascii_case(column.field.name()))
        });
        chosen.map(|column| column.id).collect()
    }
}

/// The codec under Hive's key, else under Athena's.
fn parse_table_codec(settings: &Settings) -> Result<Option<CompressionKind>> {
    let mut keys = ["orc.compress", "write.compression"].into_iter();
    let Some((key, name)) = keys.find_map(|key| Some((key, settings.get(key)?))) else {
        return Ok(None);
    };
    Ok(Some(match name.trim().to_ascii_uppercase().as_str() {
        "NONE" | "UNCOMPRESSED" => CompressionKind::None,
        "ZLIB" | "GZIP" => CompressionKind::Zlib,
        "SNAPPY" => CompressionKind::Snappy,
        "LZ4" => CompressionKind::Lz4,
        "ZSTD" => CompressionKind::Zstd,
        _ => {
            let error =
                Error::unsupported(format!("writing ORC with {key} '{name}' is not supported"));
            return Err(error.with_help("use ZSTD, ZLIB, SNAPPY, LZ4 or NONE"));
        }
    }))
}

fn parse_number_setting<T>(
    settings: &Settings,
    key: &str,
    default: T,
    range: RangeInclusive<T>,
) -> Result<T>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    let Some(text) = settings.get(key) else {
        return Ok(default);
    };
    let value = text
        .trim()
        .parse()
        .ok()
        .filter(|value| range.contains(value));
    value.ok_or_else(|| {
        let (low, high) = range.into_inner();
        Error::invalid(format!(
            "{key} must be a number from {low} to {high}, but is '{text}'"
        ))
    })
}
