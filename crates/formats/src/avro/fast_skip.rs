//! Skips the most common field types with one load, which is most of the work of reading few
//! columns.
//!
//! Other types and corrupt data fall back to `Cursor::skip_value`.

use super::binary::get_varint_length;
use super::schema::{AvroType, Schema};

/// How to find the end of a field that is a scalar, or a union of null and a scalar.
#[derive(Clone, Copy)]
pub(super) struct FieldSkipper {
    /// In a union, the tag byte of the non-null branch. The other branch is 0 or 2.
    non_null_tag: Option<u8>,
    width: Width,
}

#[derive(Clone, Copy)]
enum Width {
    Fixed(u8),
    Varint,
    LengthPrefixed,
    Unknown,
}

impl FieldSkipper {
    pub(super) fn new(schema: &Schema) -> Self {
        let (present, value) = match (&schema.kind, schema.branches()) {
            (AvroType::Union(_), [null, value]) if null.is_null() => (Some(2), value),
            (AvroType::Union(_), [value, null]) if null.is_null() => (Some(0), value),
            _ => (None, schema),
        };
        let width = match value.kind {
            AvroType::Boolean => Width::Fixed(1),
            AvroType::Float => Width::Fixed(4),
            AvroType::Double => Width::Fixed(8),
            AvroType::Fixed(size) => size.try_into().map_or(Width::Unknown, Width::Fixed),
            AvroType::Int | AvroType::Long | AvroType::Enum(..) => Width::Varint,
            AvroType::Bytes | AvroType::String => Width::LengthPrefixed,
            _ => Width::Unknown,
        };
        Self {
            non_null_tag: present,
            width,
        }
    }

    /// The end offset of the field at `start`, or `None` if the fast path does not apply.
    #[inline(always)]
    pub(super) fn find_end(self, data: &[u8], mut start: usize) -> Option<usize> {
        if let Some(present) = self.non_null_tag {
            let tag = *data.get(start)?;
            start += 1;
            if tag != present {
                return (tag == present ^ 2).then_some(start);
            }
        }
        let word = u64::from_le_bytes(*data.get(start..)?.first_chunk()?);
        let length = match self.width {
            Width::Fixed(size) => size.into(),
            Width::Varint => get_varint_length(word)?,
            // A length of one byte that is not negative.
            Width::LengthPrefixed if word & 0x81 == 0 => 1 + usize::from(word as u8 >> 1),
            Width::LengthPrefixed | Width::Unknown => return None,
        };
        Some(start + length).filter(|&end| end <= data.len())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::binary::Cursor;
    use super::super::parse::parse_record;
    use super::*;

    proptest! {
        #[test]
        fn fast_skip_matches_cursor_skip(
            data in prop::collection::vec(prop_oneof![0..5_u8, any::<u8>()], 0..24),
            scalar in prop::sample::select(vec!["boolean", "float", "double", "long", "string"]),
        ) {
            let fields = [r#""T""#, r#"["null","T"]"#, r#"["T","null"]"#, r#"["T"]"#];
            let fields = fields.map(|it| format!(r#"{{"name":"f","type":{}}}"#, it.replace('T', scalar)));
            let record = format!(r#"{{"type":"record","name":"r","fields":[{}]}}"#, fields.join(","));
            for member in parse_record(&record).unwrap().iter() {
                if let Some(end) = FieldSkipper::new(&member.schema).find_end(&data, 0) {
                    let mut cursor = Cursor::new(&data);
                    cursor.skip_value(&member.schema).unwrap();
                    prop_assert_eq!(cursor.position, end);
                }
            }
        }
    }
}
