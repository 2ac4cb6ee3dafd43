//! Pads the columns that were `char(n)` before a migration to Iceberg, which other engines then
//! write as plain strings.

use std::sync::Arc;

use datafusion::catalog::Session;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ident, lit};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion_hive_functions::StandardFunction::PadChar;

use super::HiveTable;

impl HiveTable {
    pub(super) fn pad_filters(&self, filters: &[Expr]) -> Result<Vec<Expr>> {
        let filters = filters.iter().cloned();
        filters.map(|filter| self.pad_columns(filter)).collect()
    }

    /// Returns `expr`, which reads the table's values, as an expression over the stored values.
    fn pad_columns(&self, expr: Expr) -> Result<Expr> {
        expr.transform_up(|expr| {
            let field = (expr.try_as_col()).and_then(|column| self.find_field(&column.name));
            Ok(
                match field.and_then(|field| self.get_migrated_char_length(field)) {
                    Some(length) => Transformed::yes(PadChar.call([expr, lit(i64::from(length))])),
                    None => Transformed::no(expr),
                },
            )
        })
        .data()
    }

    pub(super) fn pad_scan(
        &self,
        session: &dyn Session,
        scan: Arc<dyn ExecutionPlan>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut fields = self.file_table().fields().iter();
        if fields.all(|field| self.get_migrated_char_length(field).is_none()) {
            return Ok(scan);
        }
        let schema = DFSchema::try_from(scan.schema())?;
        let exprs = schema.fields().iter().map(|field| {
            let value = self.pad_columns(ident(field.name()))?;
            let value = session.create_physical_expr(value, &schema)?;
            Ok((value, field.name().clone()))
        });
        let exprs = exprs.collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(ProjectionExec::try_new(exprs, scan)?))
    }
}
