//! An accumulator that keeps its rows, for `DISTINCT`, `ORDER BY` and window frames that move.

use std::collections::VecDeque;
use std::fmt;

use arrow::array::ArrayRef;
use arrow::row::{RowConverter, SortField};
use datafusion_common::{Result, ScalarValue};
use datafusion_expr::Accumulator;
use datafusion_expr::function::AccumulatorArgs;
use itertools::Itertools;

use super::accumulator::{deserialize_states, serialize_states};

type InnerFactory = dyn Fn() -> Box<dyn Accumulator> + Send + Sync;

/// Gives all of its rows to a new inner accumulator whenever it is evaluated.
pub(super) struct BufferedAccumulator {
    create_inner: Box<InnerFactory>,
    /// Encodes the sort keys and then the arguments, so that the order of the bytes is that of `ORDER BY`.
    converter: RowConverter,
    sort_key_count: usize,
    is_distinct: bool,
    rows: VecDeque<Vec<u8>>,
    byte_count: usize,
}

impl fmt::Debug for BufferedAccumulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "BufferedAccumulator({} rows)", self.rows.len())
    }
}

impl BufferedAccumulator {
    pub(super) fn new(call: &AccumulatorArgs, create_inner: Box<InnerFactory>) -> Result<Self> {
        let mut fields = Vec::new();
        for key in call.order_bys {
            fields.push(SortField::new_with_options(
                key.expr.data_type(call.schema)?,
                key.options,
            ));
        }
        fields.extend(
            call.expr_fields
                .iter()
                .map(|field| SortField::new(field.data_type().clone())),
        );
        Ok(Self {
            create_inner,
            converter: RowConverter::new(fields)?,
            sort_key_count: call.order_bys.len(),
            is_distinct: call.is_distinct,
            rows: VecDeque::new(),
            byte_count: 0,
        })
    }

    fn append_rows(&mut self, rows: impl IntoIterator<Item = Vec<u8>>) {
        self.rows
            .extend(rows.into_iter().inspect(|row| self.byte_count += row.len()));
    }

    fn list_rows(&self) -> Vec<&Vec<u8>> {
        match self.is_distinct {
            true => self.rows.iter().unique().collect(),
            false => self.rows.iter().collect(),
        }
    }
}

impl Accumulator for BufferedAccumulator {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut columns = values.to_vec();
        columns.rotate_right(self.sort_key_count.min(values.len()));
        let rows = self.converter.convert_columns(&columns)?;
        self.append_rows(rows.iter().map(|row| row.data().to_vec()));
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let count = values
            .first()
            .map_or(0, |column| column.len())
            .min(self.rows.len());
        self.byte_count -= self.rows.drain(..count).map(|row| row.len()).sum::<usize>();
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        for rows in deserialize_states::<Vec<Vec<u8>>>(states) {
            self.append_rows(rows?);
        }
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(
            &serialize_states(&[self.list_rows()])?,
            0,
        )?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let (mut rows, parser) = (self.list_rows(), self.converter.parser());
        if self.sort_key_count > 0 {
            rows.sort_unstable();
        }
        let columns = self
            .converter
            .convert_rows(rows.into_iter().map(|row| parser.parse(row)))?;
        let mut inner = (self.create_inner)();
        inner.update_batch(&columns[self.sort_key_count..])?;
        inner.evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.rows.capacity() * size_of::<Vec<u8>>() + self.byte_count
    }
}
