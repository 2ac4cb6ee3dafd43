//! Thrift values as trees, and their binary encoding.
//!
//! A reply is kept whole, with every field that the server sent. A change edits that tree and
//! sends it back, so fields from a newer Hive or a vendor's fork survive it.

use std::collections::BTreeMap;
use std::io::Read;

use datafusion_hive_model::Parameters;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMapIdentifier, TMessageIdentifier, TOutputProtocol, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

/// The limits of one reply. Calls are batched, so only a table's list of partition names is large.
pub(super) const MAX_BYTES: usize = 1 << 30;
const MAX_VALUES: usize = 20_000_000;
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Node {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Struct),
    List(TType, Vec<Node>),
    Set(TType, Vec<Node>),
    Map(TType, TType, Vec<(Node, Node)>),
}

/// Fields by id. The getters treat a field of another type as absent, as Thrift's own code does.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Struct(pub(super) BTreeMap<i16, Node>);

static EMPTY: Struct = Struct(BTreeMap::new());

impl Struct {
    pub(super) fn new() -> Self {
        Self::default()
    }

    pub(super) fn with(mut self, id: i16, value: impl Into<Node>) -> Self {
        self.0.insert(id, value.into());
        self
    }

    /// Sets a field, or removes it for `None`.
    pub(super) fn with_optional(mut self, id: i16, value: Option<impl Into<Node>>) -> Self {
        self.0.remove(&id);
        self.0.extend(value.map(|value| (id, value.into())));
        self
    }

    pub(super) fn get(&self, id: i16) -> Option<&Node> {
        self.0.get(&id)
    }

    pub(super) fn get_integer(&self, id: i16) -> Option<i64> {
        match self.get(id)? {
            Node::I16(value) => Some((*value).into()),
            Node::I32(value) => Some((*value).into()),
            Node::I64(value) => Some(*value),
            _ => None,
        }
    }

    pub(super) fn get_optional_string(&self, id: i16) -> Option<String> {
        self.get(id)?.get_string()
    }

    pub(super) fn get_string(&self, id: i16) -> String {
        self.get_optional_string(id).unwrap_or_default()
    }

    pub(super) fn get_struct(&self, id: i16) -> &Self {
        self.get(id).and_then(Node::as_struct).unwrap_or(&EMPTY)
    }

    pub(super) fn get_list(&self, id: i16) -> &[Node] {
        self.get(id).map_or(&[], Node::as_list)
    }

    pub(super) fn get_structs(&self, id: i16) -> impl Iterator<Item = &Self> {
        self.get_list(id).iter().filter_map(Node::as_struct)
    }

    pub(super) fn get_strings(&self, id: i16) -> Vec<String> {
        self.get_list(id)
            .iter()
            .filter_map(Node::get_string)
            .collect()
    }

    pub(super) fn get_map_entries(&self, id: i16) -> &[(Node, Node)] {
        match self.get(id) {
            Some(Node::Map(_, _, entries)) => entries,
            _ => &[],
        }
    }

    pub(super) fn get_parameters(&self, id: i16) -> Parameters {
        (self.get_map_entries(id).iter())
            .filter_map(|(key, value)| key.get_string().zip(value.get_string()))
            .collect()
    }
}

impl Node {
    pub(super) fn from_structs(items: impl IntoIterator<Item = Struct>) -> Self {
        Self::List(TType::Struct, items.into_iter().map(Self::Struct).collect())
    }

    pub(super) fn as_struct(&self) -> Option<&Struct> {
        match self {
            Self::Struct(fields) => Some(fields),
            _ => None,
        }
    }

    pub(super) fn as_list(&self) -> &[Self] {
        match self {
            Self::List(_, items) => items,
            _ => &[],
        }
    }

    fn get_string(&self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
            _ => None,
        }
    }

    fn get_thrift_type(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) => TType::List,
            Self::Set(..) => TType::Set,
            Self::Map(..) => TType::Map,
        }
    }
}

macro_rules! node_from {
    ($($source:ty => $convert:expr;)*) => {$(
        impl From<$source> for Node {
            fn from(value: $source) -> Self {
                $convert(value)
            }
        }
    )*};
}

node_from! {
    bool => Node::Bool;
    i16 => Node::I16;
    i32 => Node::I32;
    i64 => Node::I64;
    f64 => Node::Double;
    Struct => Node::Struct;
    String => |text: String| Node::Bytes(text.into());
    &str => |text: &str| Node::Bytes(text.into());
    &String => |text: &String| Node::from(text.as_str());
    &[String] => |texts: &[String]| Node::List(TType::String, texts.iter().map(Node::from).collect());
    &Parameters => |map: &Parameters| {
        let entries = map.iter().map(|(key, value)| (key.into(), value.into()));
        Node::Map(TType::String, TType::String, entries.collect())
    };
}

pub(super) fn encode_message(
    header: &TMessageIdentifier,
    body: &Struct,
) -> thrift::Result<Vec<u8>> {
    let mut output = TBinaryOutputProtocol::new(Vec::new(), true);
    output.write_message_begin(header)?;
    write_struct(&mut output, body)?;
    Ok(output.transport)
}

// The binary protocol has no bytes for the start of a struct or the end of a field or collection.
fn write_struct(output: &mut impl TOutputProtocol, fields: &Struct) -> thrift::Result<()> {
    for (id, node) in &fields.0 {
        let field = TFieldIdentifier {
            name: None,
            field_type: node.get_thrift_type(),
            id: Some(*id),
        };
        output.write_field_begin(&field)?;
        write_node(output, node)?;
    }
    output.write_field_stop()
}

fn write_node(output: &mut impl TOutputProtocol, node: &Node) -> thrift::Result<()> {
    match node {
        Node::Bool(value) => output.write_bool(*value),
        Node::I8(value) => output.write_i8(*value),
        Node::I16(value) => output.write_i16(*value),
        Node::I32(value) => output.write_i32(*value),
        Node::I64(value) => output.write_i64(*value),
        Node::Double(value) => output.write_double(*value),
        Node::Bytes(bytes) => output.write_bytes(bytes),
        Node::Struct(fields) => write_struct(output, fields),
        Node::List(item_type, items) | Node::Set(item_type, items) => {
            output.write_list_begin(&TListIdentifier::new(*item_type, items.len() as i32))?;
            items.iter().try_for_each(|item| write_node(output, item))
        }
        Node::Map(key_type, value_type, entries) => {
            output.write_map_begin(&TMapIdentifier::new(
                *key_type,
                *value_type,
                entries.len() as i32,
            ))?;
            (entries.iter()).try_for_each(|(key, value)| {
                write_node(output, key).and_then(|()| write_node(output, value))
            })
        }
    }
}

/// Reads one message. Memory follows the bytes that arrive, never a length that they state.
pub(super) fn decode_message(source: impl Read) -> thrift::Result<(TMessageIdentifier, Struct)> {
    let input = TBinaryInputProtocol::new(source.take(MAX_BYTES as u64), true);
    let mut decoder = Decoder {
        input,
        values_left: MAX_VALUES,
    };
    let header = decoder.input.read_message_begin()?;
    Ok((header, decoder.read_struct(0)?))
}

struct Decoder<P> {
    input: P,
    values_left: usize,
}

impl<P: TInputProtocol> Decoder<P> {
    fn read_struct(&mut self, depth: usize) -> thrift::Result<Struct> {
        let mut fields = Struct::new();
        loop {
            let field = self.input.read_field_begin()?;
            if field.field_type == TType::Stop {
                return Ok(fields);
            }
            fields.0.insert(
                field.id.unwrap_or_default(),
                self.read_node(field.field_type, depth + 1)?,
            );
        }
    }

    fn read_node(&mut self, wire_type: TType, depth: usize) -> thrift::Result<Node> {
        let invalid = |message| Err(new_protocol_error(ProtocolErrorKind::InvalidData, message));
        if depth > MAX_DEPTH || self.values_left == 0 {
            return invalid(format!(
                "more than {MAX_DEPTH} levels or {MAX_VALUES} values"
            ));
        }
        self.values_left -= 1;
        Ok(match wire_type {
            TType::Bool => Node::Bool(self.input.read_bool()?),
            TType::I08 => Node::I8(self.input.read_i8()?),
            TType::I16 => Node::I16(self.input.read_i16()?),
            TType::I32 => Node::I32(self.input.read_i32()?),
            TType::I64 => Node::I64(self.input.read_i64()?),
            TType::Double => Node::Double(self.input.read_double()?),
            TType::String => Node::Bytes(self.input.read_bytes()?),
            TType::Struct => Node::Struct(self.read_struct(depth)?),
            TType::List | TType::Set => {
                let TListIdentifier { element_type, size } = self.input.read_list_begin()?;
                let items = (0..size).map(|_| self.read_node(element_type, depth + 1));
                let collection = if wire_type == TType::List {
                    Node::List
                } else {
                    Node::Set
                };
                collection(element_type, items.collect::<Result<_, _>>()?)
            }
            TType::Map => {
                let map = self.input.read_map_begin()?;
                let [key, value] =
                    [map.key_type, map.value_type].map(|part| part.unwrap_or(TType::Stop));
                let entries = (0..map.size).map(|_| {
                    Ok((
                        self.read_node(key, depth + 1)?,
                        self.read_node(value, depth + 1)?,
                    ))
                });
                Node::Map(key, value, entries.collect::<thrift::Result<_>>()?)
            }
            other => return invalid(format!("a value of type {other}")),
        })
    }
}
