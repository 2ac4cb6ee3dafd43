//! Casts to and from JSON. Nested values are converted one level at a time, a whole array at once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, NullBufferBuilder, StringViewArray, StringViewBuilder,
    StructArray,
};
use arrow::datatypes::DataType;
use datafusion_common::{Result, internal_err};

use super::kernel::set_nulls;
use super::scalar::{Scalar, with_scalar_reader};
use super::{TextFormat, cast_or_null};
use crate::call::{Arguments, Call, Index};
use crate::collection::get_children;
use crate::common::json_text::{Json, JsonKind, push_delimited, push_json_float, push_json_string};
use crate::trino::TrinoType;
use crate::trino::signature::{JsonText, unwrap_struct, wrap_json};

/// Turns the JSON value `null` into SQL's NULL.
pub(super) fn replace_json_nulls(array: &ArrayRef) -> Result<ArrayRef> {
    let texts = unwrap_struct(std::slice::from_ref(array))[0].as_string_view();
    set_nulls(
        array,
        &BooleanArray::from_iter(texts.iter().map(|text| text == Some("null"))),
    )
}

/// Returns each JSON value as an array, map or row like `target` whose children are still JSON. A
/// value of another shape gives NULL.
pub(super) fn split_children(call: &Call, target: &TrinoType) -> Result<ArrayRef> {
    let (mut keys, mut values) = (StringViewBuilder::new(), StringViewBuilder::new());
    let json = || Box::new(TrinoType::Json);
    let (split_type, kind) = match target {
        TrinoType::Row(fields) => return split_fields(call, fields),
        TrinoType::Map(..) => (
            TrinoType::Map(Box::new(TrinoType::VARCHAR), json()),
            JsonKind::Object,
        ),
        _ => (TrinoType::Array(json()), JsonKind::Array),
    };
    let mut count = 0;
    let layout = call.build_layout(|JsonText(text)| {
        if Json(text).kind() != kind {
            return Ok(None);
        }
        for (index, child) in Json(text).children().enumerate() {
            if kind == JsonKind::Object && index % 2 == 0 {
                keys.append_value(child.to_text());
            } else {
                values.append_value(child.0);
                count += 1;
            }
        }
        Ok(Some(count))
    })?;
    let children = [
        Arc::new(keys.finish()),
        wrap_json(Arc::new(values.finish()))?,
    ];
    layout.assemble(
        &split_type.to_arrow(),
        &children[usize::from(kind == JsonKind::Array)..],
    )
}

/// An object gives fields by name, and an array of the same length by position.
fn split_fields(call: &Call, fields: &[(String, TrinoType)]) -> Result<ArrayRef> {
    let mut columns = vec![vec![None; call.row_count]; fields.len()];
    let mut nulls = NullBufferBuilder::new(call.row_count);
    for (row, text) in call.read_rows::<JsonText>()?.enumerate() {
        let json = Json(text.map_or("null", |text| text.0));
        nulls.append(match json.kind() {
            JsonKind::Array if json.children().count() == fields.len() => {
                columns
                    .iter_mut()
                    .zip(json.children())
                    .for_each(|(column, child)| column[row] = Some(child.0));
                true
            }
            JsonKind::Object => json.members().all(|(key, value)| {
                let index = fields
                    .iter()
                    .position(|(name, _)| name.eq_ignore_ascii_case(&key));
                index.is_none_or(|index| columns[index][row].replace(value.0).is_none())
            }),
            _ => false,
        });
    }
    let row_type = TrinoType::Row(
        fields
            .iter()
            .map(|(name, _)| (name.clone(), TrinoType::Json))
            .collect(),
    );
    let DataType::Struct(fields) = row_type.to_arrow() else {
        return internal_err!("{row_type} is not represented as a struct");
    };
    let columns = columns
        .into_iter()
        .map(|texts| wrap_json(Arc::new(StringViewArray::from(texts))));
    Ok(Arc::new(StructArray::try_new(
        fields,
        columns.collect::<Result<_>>()?,
        nulls.finish(),
    )?))
}

pub(super) fn convert_to_json(call: &Call, format: TextFormat) -> Result<ArrayRef> {
    let cast_to_texts = |array: &ArrayRef, target: &TrinoType| -> Result<StringViewArray> {
        let (result, _) = cast_or_null(array, target, format)?;
        Ok(unwrap_struct(&[result])[0].as_string_view().clone())
    };
    let push_child = |texts: &StringViewArray, index: usize, text: &mut String| {
        text.push_str(if texts.is_valid(index) {
            texts.value(index)
        } else {
            "null"
        });
    };
    let push_member = |(key, texts, index): (&str, &StringViewArray, usize), text: &mut String| {
        push_json_string(text, key);
        text.push(':');
        push_child(texts, index, text);
    };
    let (array, source) = (&call.arguments[0], call.get_trino_type(0)?);
    let children = get_children(array);
    wrap_json(match &source {
        TrinoType::Array(_) => {
            let elements = cast_to_texts(&children[0], &TrinoType::Json)?;
            call.write_text(|range: Range<usize>, text| {
                push_delimited(text, ['[', ']'], range, |index, text| {
                    push_child(&elements, index, text)
                });
                Ok(())
            })
        }
        TrinoType::Map(key_type, _) => {
            let keys = cast_to_texts(
                &children[0],
                if key_type.is_floating() {
                    &TrinoType::Json
                } else {
                    &TrinoType::VARCHAR
                },
            )?;
            let values = cast_to_texts(&children[1], &TrinoType::Json)?;
            call.write_text(|range: Range<usize>, text| {
                let sorted = BTreeMap::from_iter(range.map(|index| (keys.value(index), index)));
                let members = sorted.into_iter().map(|(key, index)| (key, &values, index));
                push_delimited(text, ['{', '}'], members, push_member);
                Ok(())
            })
        }
        TrinoType::Row(fields) => {
            let mut members = Vec::new();
            for (index, (column, (name, _))) in
                array.as_struct().columns().iter().zip(fields).enumerate()
            {
                let is_anonymous = *name == TrinoType::name_anonymous_field(index);
                members.push((
                    if is_anonymous { "" } else { name },
                    cast_to_texts(column, &TrinoType::Json)?,
                ));
            }
            call.write_text(|Index(row), text| {
                let members = members.iter().map(|(name, texts)| (*name, texts, row));
                push_delimited(text, ['{', '}'], members, push_member);
                Ok(())
            })
        }
        _ if source.is_datetime() => {
            let texts = cast_to_texts(array, &TrinoType::VARCHAR)?;
            call.write_text(|Index(row), text| {
                push_json_string(text, texts.value(row));
                Ok(texts.is_valid(row))
            })
        }
        _ => with_scalar_reader!(&source, |convert| write_scalars(call, convert)),
    }?)
}

fn write_scalars<'a, A: Arguments<'a>>(
    call: &'a Call,
    convert: impl Fn(A) -> Option<Scalar<'a>>,
) -> Result<ArrayRef> {
    call.write_text(|value: A, text| {
        match convert(value) {
            Some(Scalar::Text(value)) => push_json_string(text, &value),
            Some(Scalar::Real(value)) => push_json_float(text, value),
            Some(Scalar::Double(value)) => push_json_float(text, value),
            other => {
                return Ok(other.is_some_and(|scalar| scalar.write_text(text, &TrinoType::VARCHAR)));
            }
        }
        Ok(true)
    })
}
