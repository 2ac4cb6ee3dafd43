//! Evaluates `LIKE '%text%'` with one search of a page's bytes, where Arrow starts one for each value.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{
    Array, AsArray, BooleanArray, ByteView, RecordBatch, Scalar, StringArray, StringViewArray,
};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::{cast, contains};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::utils::take_function_args;
use datafusion::error::Result;
use datafusion::logical_expr::ColumnarValue;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{LikeExpr, Literal};
use memchr::memmem::Finder;

use crate::key_table::MAX_INLINE_LENGTH;

type Expr = Arc<dyn PhysicalExpr>;

/// With more occurrences than one for this many values, each value is searched on its own.
const MIN_VALUES_PER_OCCURRENCE: usize = 8;

/// Returns an equivalent of `filter` that is faster if it is such a `LIKE`.
pub(super) fn replace_substring_test(filter: Expr) -> Expr {
    if let Some(like) = filter.downcast_ref::<LikeExpr>()
        && !like.negated()
        && !like.case_insensitive()
        && let Some(pattern) = like.pattern().downcast_ref::<Literal>()
        && let Some(pattern) = pattern.value().try_as_str().flatten()
        && let Some(text) = pattern
            .strip_prefix('%')
            .and_then(|rest| rest.strip_suffix('%'))
        && !text.is_empty()
        && !text.contains(['%', '_', '\\'])
    {
        return Arc::new(SubstringTest {
            operand: Arc::clone(like.expr()),
            text: text.into(),
        });
    }
    filter
}

/// Returns `None` unless `values` are packed into one buffer, in which `text` is rare.
fn search_buffer(values: &StringViewArray, text: &str) -> Option<BooleanBuffer> {
    let [buffer] = values.data_buffers() else {
        return None;
    };
    if buffer.len() > 2 * values.total_buffer_bytes_used() {
        return None;
    }
    let (finder, mut starts) = (Finder::new(text), Vec::new());
    // Occurrences may overlap.
    let mut position = 0;
    while let Some(offset) = finder.find(&buffer[position..]) {
        starts.push(position + offset);
        position += offset + 1;
        (starts.len() <= values.len() / MIN_VALUES_PER_OCCURRENCE).then_some(())?;
    }
    // The first occurrence from `previous_offset` on. Values are mostly in the order of the buffer.
    let (mut next, mut previous_offset) = (0, 0);
    starts.push(usize::MAX / 2);
    Some(BooleanBuffer::collect_bool(values.len(), |row| {
        let view = ByteView::from(values.views()[row]);
        let (offset, length) = (view.offset as usize, view.length as usize);
        if length <= MAX_INLINE_LENGTH {
            return length >= text.len() && finder.find(values.value(row).as_bytes()).is_some();
        }
        if offset < std::mem::replace(&mut previous_offset, offset) || starts[next] < offset {
            next = starts.partition_point(|start| *start < offset);
        }
        starts[next] + text.len() <= offset + length
    }))
}

#[derive(Debug, Eq)]
struct SubstringTest {
    operand: Expr,
    text: Arc<str>,
}

impl PartialEq for SubstringTest {
    fn eq(&self, other: &Self) -> bool {
        self.operand.eq(&other.operand) && self.text == other.text
    }
}

impl std::hash::Hash for SubstringTest {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (&self.operand, &self.text).hash(state);
    }
}

impl fmt::Display for SubstringTest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "contains({}, {})", self.operand, self.text)
    }
}

impl PhysicalExpr for SubstringTest {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let values = self.operand.evaluate(batch)?.into_array(batch.num_rows())?;
        let results = match values
            .as_string_view_opt()
            .and_then(|it| search_buffer(it, &self.text))
        {
            Some(results) => BooleanArray::new(results, values.nulls().cloned()),
            None => {
                let text = cast(&StringArray::from(vec![&*self.text]), values.data_type())?;
                contains(&values, &Scalar::new(text))?
            }
        };
        Ok(ColumnarValue::Array(Arc::new(results)))
    }

    fn children(&self) -> Vec<&Expr> {
        vec![&self.operand]
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Expr>) -> Result<Expr> {
        let [operand] = take_function_args("contains", children)?;
        Ok(Arc::new(Self {
            operand,
            text: Arc::clone(&self.text),
        }))
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::UInt32Array;
    use datafusion::arrow::compute::take;

    use super::*;

    #[test]
    fn an_occurrence_counts_only_inside_one_value() {
        let (mut random, mut match_count) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..300 {
            let mut generate_text = |lengths| {
                String::from_iter(
                    (0..random.usize(lengths))
                        .map(|_| random.choice(['a', 'a', 'b', 'é']).unwrap()),
                )
            };
            let (text, values) = (
                generate_text(4..9),
                Vec::from_iter((0..200).map(|_| generate_text(0..30))),
            );
            let mut rows = Vec::from_iter(0..200);
            if random.bool() {
                random.shuffle(&mut rows);
            }
            let values = take(
                &StringViewArray::from_iter_values(values),
                &UInt32Array::from(rows),
                None,
            )
            .unwrap();
            let values = values.as_string_view();
            if let Some(actual) = search_buffer(values, &text) {
                assert_eq!(
                    actual,
                    values
                        .iter()
                        .flatten()
                        .map(|it| it.contains(&text))
                        .collect(),
                    "{text}"
                );
                match_count += actual.count_set_bits();
            }
        }
        assert!(match_count > 0);
    }
}
