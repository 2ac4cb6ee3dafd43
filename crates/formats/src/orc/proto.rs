//! ORC's protobuf messages: orc-rust's, except for the three that contain column statistics.
//!
//! Here those statistics stay encoded until they are needed. That avoids most of the decoding for a
//! wide file, and a string bound that is not UTF-8 invalidates one column's statistics instead of
//! making the whole footer unreadable.

use bytes::Bytes;
pub(super) use orc_rust::proto::column_encoding::Kind as Encoding;
pub(super) use orc_rust::proto::stream::Kind as StreamKind;
pub(super) use orc_rust::proto::r#type::Kind;
pub(super) use orc_rust::proto::{
    BinaryStatistics, BloomFilter, BloomFilterIndex, BucketStatistics, CalendarKind,
    ColumnEncoding, ColumnStatistics, CompressionKind, DateStatistics, DecimalStatistics,
    DoubleStatistics, Encryption, IntegerStatistics, PostScript, Stream, StringPair,
    StringStatistics, StripeFooter, StripeInformation, TimestampStatistics, Type,
};
use prost::Message;

#[derive(Message)]
pub(super) struct Footer {
    #[prost(uint64, optional, tag = "1")]
    pub(super) header_length: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub(super) content_length: Option<u64>,
    #[prost(message, repeated, tag = "3")]
    pub(super) stripes: Vec<StripeInformation>,
    #[prost(message, repeated, tag = "4")]
    pub(super) types: Vec<Type>,
    #[prost(uint64, optional, tag = "6")]
    pub(super) number_of_rows: Option<u64>,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub(super) statistics: Vec<Bytes>,
    #[prost(uint32, optional, tag = "8")]
    pub(super) row_index_stride: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub(super) writer: Option<u32>,
    #[prost(message, optional, tag = "10")]
    pub(super) encryption: Option<Encryption>,
    #[prost(enumeration = "CalendarKind", optional, tag = "11")]
    pub(super) calendar: Option<i32>,
    #[prost(string, optional, tag = "12")]
    pub(super) software_version: Option<String>,
}

/// Encoded messages, repeated as field 1. The metadata section has this shape, with one item for
/// each stripe, and so has each of its items, with the statistics of each column.
#[derive(Message)]
pub(super) struct EncodedMessages {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(super) items: Vec<Bytes>,
}

#[derive(Message)]
pub(super) struct RowIndex {
    #[prost(message, repeated, tag = "1")]
    pub(super) groups: Vec<RowGroup>,
}

#[derive(Message)]
pub(super) struct RowGroup {
    #[prost(uint64, repeated, tag = "1")]
    pub(super) positions: Vec<u64>,
    #[prost(bytes = "bytes", tag = "2")]
    pub(super) statistics: Bytes,
}
