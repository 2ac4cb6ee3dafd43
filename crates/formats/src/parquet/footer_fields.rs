//! Removes the fields of a footer whose Thrift type is not the one that the format specifies.
//!
//! Some writers gave their own meaning to a field id that was unused at the time. Thrift's generated
//! readers skip such a field, but the `parquet` crate decodes it as the specified type.

use thrift::protocol::{
    TCompactInputProtocol, TCompactOutputProtocol, TInputProtocol, TOutputProtocol, TType,
};

const MAX_DEPTH: usize = 32;

/// The structs that writers have extended.
#[derive(Clone, Copy)]
enum StructKind {
    File,
    RowGroup,
    ColumnChunk,
    Column,
    Other,
}

impl StructKind {
    /// Returns the types of the fields from id 1 on.
    fn list_field_types(self) -> &'static [TType] {
        use TType::{I16, I32, I64, List, String, Struct};
        match self {
            Self::File => &[I32, List, I64, List, List, String, List, Struct, String],
            Self::RowGroup => &[List, I64, I64, List, I64, I64, I16],
            Self::ColumnChunk => &[String, I64, Struct, I64, I32, I64, I32, Struct, String],
            Self::Column => &[
                I32, List, List, I32, I64, I64, I64, List, I64, I64, I64, Struct, List, I64, I32,
                Struct, Struct,
            ],
            Self::Other => &[],
        }
    }

    fn get_child(self, field_id: i16) -> Self {
        match (self, field_id) {
            (Self::File, 4) => Self::RowGroup,
            (Self::RowGroup, 1) => Self::ColumnChunk,
            (Self::ColumnChunk, 3) => Self::Column,
            _ => Self::Other,
        }
    }
}

/// Returns the serialized `FileMetaData` in `footer` without its mistyped fields, or `None` if it is
/// not valid Thrift.
pub(super) fn remove_mistyped_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut repaired = Vec::new();
    let mut copier = Copier {
        input: TCompactInputProtocol::new(footer),
        output: TCompactOutputProtocol::new(&mut repaired),
    };
    copier.copy_struct(StructKind::File, 0).ok()?;
    Some(repaired)
}

struct Copier<I, O> {
    input: I,
    output: O,
}

impl<I: TInputProtocol, O: TOutputProtocol> Copier<I, O> {
    fn copy_struct(&mut self, kind: StructKind, depth: usize) -> thrift::Result<()> {
        self.input.read_struct_begin()?;
        (self.output).write_struct_begin(&thrift::protocol::TStructIdentifier::new(""))?;
        loop {
            let field = self.input.read_field_begin()?;
            let Some(id) = field.id else { break };
            // The `thrift` crate's writer overflows on some negative ids.
            if id < 0 {
                return Err("the footer has a negative field id".into());
            }
            let expected = (kind.list_field_types()).get((id as usize).wrapping_sub(1));
            if expected.is_some_and(|expected| *expected != field.field_type) {
                self.input.skip(field.field_type)?;
                continue;
            }
            self.output.write_field_begin(&field)?;
            self.copy_value(field.field_type, kind.get_child(id), depth + 1)?;
            self.output.write_field_end()?;
        }
        self.input.read_struct_end()?;
        self.output.write_field_stop()?;
        self.output.write_struct_end()
    }

    fn copy_value(
        &mut self,
        value_type: TType,
        kind: StructKind,
        depth: usize,
    ) -> thrift::Result<()> {
        let (input, output) = (&mut self.input, &mut self.output);
        match value_type {
            _ if depth > MAX_DEPTH => Err("the footer is nested too deeply".into()),
            TType::Bool => output.write_bool(input.read_bool()?),
            TType::I08 => output.write_i8(input.read_i8()?),
            TType::I16 => output.write_i16(input.read_i16()?),
            TType::I32 => output.write_i32(input.read_i32()?),
            TType::I64 => output.write_i64(input.read_i64()?),
            TType::Double => output.write_double(input.read_double()?),
            TType::String => output.write_bytes(&input.read_bytes()?),
            TType::Struct => self.copy_struct(kind, depth),
            TType::List => {
                let list = input.read_list_begin()?;
                output.write_list_begin(&list)?;
                (0..list.size).try_for_each(|_| self.copy_value(list.element_type, kind, depth + 1))
            }
            _ => Err("the footer has a type that Parquet does not use".into()),
        }
    }
}
