//! The fields of HBase's protobuf messages that a scan uses.
//!
//! `required` marks a field that is always sent, and reads as zero or empty when it is absent.

use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub(super) struct ConnectionHeader {
    #[prost(message, required, tag = "1")]
    pub(super) user: User,
    #[prost(string, required, tag = "2")]
    pub(super) service: String,
    #[prost(string, required, tag = "3")]
    pub(super) cell_codec: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct User {
    #[prost(string, required, tag = "1")]
    pub(super) name: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub(super) call_id: u32,
    #[prost(string, required, tag = "3")]
    pub(super) method: String,
    #[prost(bool, required, tag = "4")]
    pub(super) has_body: bool,
    /// The server sends a heartbeat after half of this at the latest.
    #[prost(uint32, required, tag = "7")]
    pub(super) timeout_millis: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ResponseHeader {
    #[prost(uint32, required, tag = "1")]
    pub(super) call_id: u32,
    #[prost(message, optional, tag = "2")]
    pub(super) exception: Option<Exception>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Exception {
    #[prost(string, required, tag = "1")]
    pub(super) class: String,
    #[prost(string, required, tag = "2")]
    pub(super) stack_trace: String,
    #[prost(bool, required, tag = "5")]
    pub(super) do_not_retry: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub(super) region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub(super) scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub(super) scanner_id: Option<u64>,
    #[prost(uint32, required, tag = "4")]
    pub(super) rows: u32,
    #[prost(bool, required, tag = "5")]
    pub(super) close: bool,
    #[prost(uint64, optional, tag = "6")]
    pub(super) sequence: Option<u64>,
    #[prost(bool, required, tag = "7")]
    pub(super) handles_partial_rows: bool,
    #[prost(bool, required, tag = "8")]
    pub(super) handles_heartbeats: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct RegionSpecifier {
    /// 1 for a full name.
    #[prost(int32, required, tag = "1")]
    pub(super) kind: i32,
    #[prost(bytes, required, tag = "2")]
    pub(super) name: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub(super) columns: Vec<Column>,
    #[prost(bytes, required, tag = "3")]
    pub(super) start: Vec<u8>,
    /// Empty for no end.
    #[prost(bytes, required, tag = "4")]
    pub(super) stop: Vec<u8>,
    #[prost(message, optional, tag = "5")]
    pub(super) filter: Option<Filter>,
    #[prost(bool, required, tag = "8")]
    pub(super) cache_blocks: bool,
    #[prost(uint64, required, tag = "10")]
    pub(super) max_reply_bytes: u64,
    #[prost(bool, required, tag = "24")]
    pub(super) needs_cursor: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Column {
    #[prost(bytes, required, tag = "1")]
    pub(super) family: Vec<u8>,
    /// Empty for the whole family.
    #[prost(bytes, repeated, tag = "2")]
    pub(super) qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ScanResponse {
    #[prost(uint32, repeated, tag = "1")]
    pub(super) cells_per_result: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub(super) scanner_id: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub(super) more_results: Option<bool>,
    /// Set only by a server that ignores the cell codec.
    #[prost(bytes, optional, tag = "5")]
    pub(super) inline_result: Option<Vec<u8>>,
    #[prost(bool, optional, tag = "8")]
    pub(super) more_in_region: Option<bool>,
    #[prost(message, optional, tag = "12")]
    pub(super) cursor: Option<Cursor>,
}

/// The position of a scanner that has no row to return yet.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Cursor {
    #[prost(bytes, required, tag = "1")]
    pub(super) row: Vec<u8>,
}

/// A Java class with its settings. Comparators have the same two fields.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Filter {
    #[prost(string, required, tag = "1")]
    pub(super) class: String,
    #[prost(bytes, required, tag = "2")]
    pub(super) settings: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FilterList {
    /// 1 if all filters must pass, 2 if one must.
    #[prost(int32, required, tag = "1")]
    pub(super) operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub(super) filters: Vec<Filter>,
}

/// The settings of `FamilyFilter` and `QualifierFilter`.
#[derive(Clone, PartialEq, Message)]
pub(super) struct ComparingFilter {
    #[prost(message, required, tag = "1")]
    pub(super) comparison: Comparison,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Comparison {
    /// 2 for equality.
    #[prost(int32, required, tag = "1")]
    pub(super) operator: i32,
    #[prost(message, required, tag = "2")]
    pub(super) comparator: Filter,
}

/// The settings of `BinaryComparator` and `BinaryPrefixComparator`.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Comparator {
    #[prost(message, required, tag = "1")]
    pub(super) operand: Operand,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Operand {
    #[prost(bytes, required, tag = "1")]
    pub(super) value: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct KeyOnlyFilter {
    #[prost(bool, required, tag = "1")]
    pub(super) length_as_value: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct MetaLocation {
    #[prost(message, required, tag = "1")]
    pub(super) server: ServerName,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ServerName {
    #[prost(string, required, tag = "1")]
    pub(super) host: String,
    #[prost(uint32, required, tag = "2")]
    pub(super) port: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct RegionInfo {
    #[prost(bytes, required, tag = "3")]
    pub(super) start: Vec<u8>,
    /// Empty for the last region.
    #[prost(bytes, required, tag = "4")]
    pub(super) end: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub(super) offline: bool,
    #[prost(bool, required, tag = "6")]
    pub(super) split: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct TableState {
    /// 0 enabled, 1 disabled, 2 being disabled, 3 being enabled.
    #[prost(int32, required, tag = "1")]
    pub(super) state: i32,
}
