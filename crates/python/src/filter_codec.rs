//! Decodes the filters that the `datafusion` package offers to an exported table.
//!
//! A function arrives as a name, which the package's context may have given to a UDF. So no filter
//! that calls one is pushed down, and it only has to decode.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{TableReference, internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, ScalarUDF, Volatility, create_udf};
use datafusion_proto::logical_plan::LogicalExtensionCodec;

pub(crate) fn has_function_call(filter: &Expr) -> Result<bool> {
    filter.exists(|expr| Ok(matches!(expr, Expr::ScalarFunction(_))))
}

#[derive(Debug)]
pub(crate) struct FilterCodec;

impl LogicalExtensionCodec for FilterCodec {
    fn try_decode_udf(&self, name: &str, _: &[u8]) -> Result<Arc<ScalarUDF>> {
        let kernel = Arc::new(|_: &_| internal_err!("a function of another context was called"));
        let function = create_udf(name, vec![], DataType::Null, Volatility::Volatile, kernel);
        Ok(Arc::new(function))
    }

    fn try_decode(&self, _: &[u8], _: &[LogicalPlan], _: &TaskContext) -> Result<Extension> {
        not_impl_err!("decoding a plan node in a filter")
    }

    fn try_encode(&self, _: &Extension, _: &mut Vec<u8>) -> Result<()> {
        not_impl_err!("encoding a plan node in a filter")
    }

    fn try_decode_table_provider(
        &self,
        _: &[u8],
        name: &TableReference,
        _: SchemaRef,
        _: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        not_impl_err!("decoding the table {name} in a filter")
    }

    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        _: Arc<dyn TableProvider>,
        _: &mut Vec<u8>,
    ) -> Result<()> {
        not_impl_err!("encoding the table {name} in a filter")
    }
}
