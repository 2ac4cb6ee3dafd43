//! The dynamic filter with which a join drops rows of its right input in their scan.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::JoinType;
use datafusion::error::Result;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::{Accumulator, ColumnarValue, Operator};
use datafusion::physical_expr::expressions::{
    BinaryExpr, DynamicFilterPhysicalExpr, InListExpr, lit,
};
use datafusion::physical_expr::{PhysicalExpr, conjunction};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;

use super::bitmap::KeyBitmap;
use super::build::{BuildSide, KeyIndex};
use crate::key_table::NO_GROUP;

type Expr = Arc<dyn PhysicalExpr>;

/// DataFusion prunes by the values of a list, with statistics and Bloom filters, up to this length.
const MAX_LISTED_KEYS: usize = 20;

/// Sets the dynamic filter of `join`, if it has one, given its whole left input.
pub(super) fn update_probe_filter(join: &HashJoinExec, build_side: &BuildSide) -> Result<()> {
    let BuildSide {
        keys,
        index,
        matches_null,
        ..
    } = build_side;
    use JoinType::{Inner, Left, LeftAnti, LeftMark, LeftSemi, RightSemi};
    let drops_unmatched_rows = matches!(
        join.join_type(),
        Inner | Left | LeftSemi | LeftAnti | LeftMark | RightSemi
    );
    let filters = join.dynamic_expressions_produced();
    let filter = filters
        .first()
        .and_then(|it| it.downcast_ref::<DynamicFilterPhysicalExpr>());
    let Some(filter) = filter.filter(|_| drops_unmatched_rows && !matches_null) else {
        return Ok(());
    };
    let operands = Vec::from_iter(filter.children().into_iter().cloned());
    let create_test = |operands: &[Expr], keys: &[ArrayRef], index| {
        let key_types = keys.iter().map(|key| key.data_type().clone()).collect();
        Arc::new(KeyFilterExpr {
            operands: operands.to_vec(),
            key_types,
            index,
        }) as Expr
    };
    let (mut conjuncts, mut bitmap_count) = (Vec::new(), 0);
    for (operand, key) in operands.iter().zip(keys) {
        conjuncts.extend(list_pruning_conjuncts(
            operand,
            key,
            &join.right().schema(),
        )?);
        // A test of one column runs on its dictionary, and before the other columns are decoded.
        if let Some(bitmap) = (keys.len() > 1).then(|| KeyBitmap::new(key)).flatten() {
            let index = Arc::new(KeyIndex::Bitmap(bitmap));
            conjuncts.push(create_test(
                std::slice::from_ref(operand),
                std::slice::from_ref(key),
                index,
            ));
            bitmap_count += 1;
        }
    }
    if bitmap_count < keys.len() {
        conjuncts.push(create_test(&operands, keys, Arc::clone(index)));
    }
    filter.update(conjunction(conjuncts))?;
    filter.mark_complete();
    Ok(())
}

/// Returns conditions on `operand` that statistics can disprove.
fn list_pruning_conjuncts(operand: &Expr, key: &ArrayRef, schema: &Schema) -> Result<Vec<Expr>> {
    if key.null_count() == key.len() {
        return Ok(vec![lit(false)]);
    }
    let create_bound = |operator, accumulator: &mut dyn Accumulator| -> Result<Expr> {
        accumulator.update_batch(std::slice::from_ref(key))?;
        Ok(Arc::new(BinaryExpr::new(
            Arc::clone(operand),
            operator,
            lit(accumulator.evaluate()?),
        )))
    };
    let mut conjuncts = vec![
        create_bound(
            Operator::GtEq,
            &mut MinAccumulator::try_new(key.data_type())?,
        )?,
        create_bound(
            Operator::LtEq,
            &mut MaxAccumulator::try_new(key.data_type())?,
        )?,
    ];
    if key.len() <= MAX_LISTED_KEYS && key.null_count() == 0 {
        conjuncts.push(Arc::new(InListExpr::try_new_from_array(
            Arc::clone(operand),
            Arc::clone(key),
            false,
            schema,
        )?));
    }
    Ok(conjuncts)
}

/// Whether the left input of a join has a key. It implies the other conjuncts of its dynamic filter.
#[derive(Clone)]
pub(crate) struct KeyFilterExpr {
    operands: Vec<Expr>,
    key_types: Vec<DataType>,
    index: Arc<KeyIndex>,
}

impl PartialEq for KeyFilterExpr {
    fn eq(&self, other: &Self) -> bool {
        self.operands == other.operands && Arc::ptr_eq(&self.index, &other.index)
    }
}

impl Eq for KeyFilterExpr {}

impl Hash for KeyFilterExpr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.operands.hash(state);
    }
}

impl fmt::Display for KeyFilterExpr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = Vec::from_iter(self.operands.iter().map(ToString::to_string));
        write!(formatter, "is_join_key({})", operands.join(", "))
    }
}

impl fmt::Debug for KeyFilterExpr {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl PhysicalExpr for KeyFilterExpr {
    fn data_type(&self, _: &Schema) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn nullable(&self, _: &Schema) -> Result<bool> {
        Ok(true)
    }

    fn evaluate(&self, batch: &RecordBatch) -> Result<ColumnarValue> {
        let keys = self
            .operands
            .iter()
            .zip(&self.key_types)
            .map(|(operand, key_type)| {
                Ok(cast(
                    &operand
                        .evaluate(batch)?
                        .into_array_of_size(batch.num_rows())?,
                    key_type,
                )?)
            });
        let keys = keys.collect::<Result<Vec<_>>>()?;
        let members = match &*self.index {
            KeyIndex::Bitmap(bitmap) => bitmap.find_members(&keys[0]),
            KeyIndex::Table(table) => {
                let groups = table.find_groups(&keys);
                BooleanBuffer::collect_bool(groups.len(), |row| groups[row] != NO_GROUP)
            }
        };
        Ok(ColumnarValue::Array(Arc::new(BooleanArray::new(
            members,
            keys[0].nulls().cloned(),
        ))))
    }

    fn children(&self) -> Vec<&Expr> {
        self.operands.iter().collect()
    }

    fn with_new_children(self: Arc<Self>, operands: Vec<Expr>) -> Result<Expr> {
        Ok(Arc::new(Self {
            operands,
            ..Self::clone(&self)
        }))
    }

    fn fmt_sql(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
