//! Binds expressions to the columns that the Parquet scan decodes, which may be single struct fields.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::expressions::{Column, DynamicFilterPhysicalExpr, Literal};
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr, conjunction, split_conjunction};
use datafusion_hive_formats::{ParquetColumn, ParquetFilter};

use super::substring::replace_substring_test;
use crate::join::KeyFilterExpr;
use crate::scan::expr_adapter::{get_column_indexes, narrow_columns};

type Expr = Arc<dyn PhysicalExpr>;

/// The file's top-level columns, then the row position, then the struct fields that were extracted.
pub(super) struct FileColumns {
    schema: SchemaRef,
    field_paths: Vec<Vec<usize>>,
}

impl FileColumns {
    pub(super) fn new(schema: SchemaRef) -> Self {
        Self {
            schema,
            field_paths: Vec::new(),
        }
    }

    pub(super) fn list_columns(&self, indexes: &[usize]) -> Vec<ParquetColumn> {
        let columns =
            indexes.iter().map(
                |&index| match index.checked_sub(self.schema.fields().len()) {
                    None => ParquetColumn::Field(vec![index]),
                    Some(0) => ParquetColumn::RowPosition,
                    Some(number) => ParquetColumn::Field(self.field_paths[number - 1].clone()),
                },
            );
        columns.collect()
    }

    /// Returns the path and the type of the column or struct field that `expr` is.
    fn find_path(&self, expr: &Expr) -> Option<(Vec<usize>, &DataType)> {
        if let Some(column) = expr.downcast_ref::<Column>() {
            return Some((
                vec![column.index()],
                self.schema.fields().get(column.index())?.data_type(),
            ));
        }
        let call = ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(expr.as_ref())?;
        let (operand, names) = call.args().split_first()?;
        let (mut path, mut data_type) = self.find_path(operand)?;
        for name in names {
            let DataType::Struct(fields) = data_type else {
                return None;
            };
            let (index, field) =
                fields.find(name.downcast_ref::<Literal>()?.value().try_as_str()??)?;
            path.push(index);
            data_type = field.data_type();
        }
        Some((path, data_type))
    }

    /// Replaces each access to a struct field with a column, so that the other fields are not read.
    pub(super) fn extract_fields(&mut self, expr: Expr) -> Result<Expr> {
        expr.transform_down(|node| {
            let Some((path, _)) = self.find_path(&node).filter(|(path, _)| path.len() > 1) else {
                return Ok(Transformed::no(node));
            };
            let position = self.field_paths.iter().position(|known| *known == path);
            let position = position.unwrap_or_else(|| {
                self.field_paths.push(path);
                self.field_paths.len() - 1
            });
            let index = self.schema.fields().len() + 1 + position;
            Ok(Transformed::yes(Arc::new(Column::new("field", index)) as _))
        })
        .data()
    }

    /// Returns a filter for each set of columns that the conjuncts of `filters` read. Dynamic ones stay apart.
    pub(super) fn create_filters(
        &mut self,
        filters: &[Expr],
        output: &Schema,
    ) -> Result<Vec<ParquetFilter>> {
        // Arrow filters these so slowly that a second evaluation of a filter costs less.
        let has_nested_output = output.fields().iter().any(|it| it.data_type().is_nested());
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for conjunct in filters.iter().flat_map(split_conjunction) {
            let is_dynamic = conjunct.exists(|node| Ok(node.is::<DynamicFilterPhysicalExpr>()))?;
            for conjunct in split_join_filter(conjunct)? {
                let conjunct = self.extract_fields(replace_substring_test(conjunct))?;
                groups
                    .entry((is_dynamic, get_column_indexes([&conjunct])))
                    .or_default()
                    .push(conjunct);
            }
        }
        groups.retain(|(_, indexes), _| !indexes.is_empty());
        let filters = groups
            .into_iter()
            .map(|((is_dynamic, indexes), conjuncts)| {
                let predicate = narrow_columns(conjunction(conjuncts), &indexes)?;
                Ok(ParquetFilter {
                    columns: self.list_columns(&indexes),
                    // After an error every row is kept: the query may never evaluate the filter on that value.
                    predicate: Arc::new(move |arrays| {
                        let batch = create_unnamed_batch(arrays)?;
                        let result = predicate
                            .evaluate(&batch)
                            .ok()?
                            .into_array(batch.num_rows())
                            .ok()?;
                        result.as_boolean_opt().cloned()
                    }),
                    is_repeated: !is_dynamic && !has_nested_output,
                })
            });
        filters.collect()
    }
}

/// Returns the key tests of a join's finished filter, without its bounds, or else `filter` itself.
fn split_join_filter(filter: &Expr) -> Result<Vec<Expr>> {
    if let Some(dynamic) = filter.downcast_ref::<DynamicFilterPhysicalExpr>()
        && let current = dynamic.current()?
        && let conjuncts = split_conjunction(&current).into_iter()
        && let tests = Vec::from_iter(conjuncts.filter(|it| it.is::<KeyFilterExpr>()).cloned())
        && !tests.is_empty()
    {
        return Ok(tests);
    }
    Ok(vec![Arc::clone(filter)])
}

fn create_unnamed_batch(arrays: Vec<ArrayRef>) -> Option<RecordBatch> {
    let fields = arrays
        .iter()
        .map(|array| Field::new("", array.data_type().clone(), true));
    RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), arrays).ok()
}
