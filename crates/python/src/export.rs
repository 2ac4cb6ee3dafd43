//! Exports a catalog to the `datafusion` package, which has its own copy of DataFusion and of Tokio.
//!
//! That package polls a provider's futures outside our runtime, which their I/O needs.

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{CatalogProvider, SchemaProvider, Session, TableProvider};
use datafusion::error::Result;
use datafusion::execution::TaskContextProvider;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionContext;
use datafusion_ffi::catalog_provider::FFI_CatalogProvider;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::runtime::Handle;

use crate::filter_codec::{FilterCodec, has_function_call};

/// Decodes the filters that the other DataFusion sends. An exported catalog refers to it weakly.
static FILTER_CONTEXT: LazyLock<Arc<SessionContext>> = LazyLock::new(Arc::default);

pub(crate) fn export_catalog(
    catalog: Arc<dyn CatalogProvider>,
    runtime: Handle,
) -> FFI_CatalogProvider {
    let context: Arc<dyn TaskContextProvider> = FILTER_CONTEXT.clone();
    let catalog = Arc::new(InRuntime {
        inner: catalog,
        runtime: runtime.clone(),
    });
    FFI_CatalogProvider::new(
        catalog,
        Some(runtime),
        &context,
        Some(Arc::new(FilterCodec)),
    )
}

/// A provider whose futures are polled in the context of `runtime`.
#[derive(Debug)]
struct InRuntime<P: ?Sized> {
    inner: Arc<P>,
    runtime: Handle,
}

impl<P: ?Sized> InRuntime<P> {
    fn wrap_child<C: ?Sized>(&self, inner: Arc<C>) -> Arc<InRuntime<C>> {
        Arc::new(InRuntime {
            inner,
            runtime: self.runtime.clone(),
        })
    }

    fn run_future<T>(&self, mut future: BoxFuture<'_, T>) -> impl Future<Output = T> {
        std::future::poll_fn(move |context| {
            let _guard = self.runtime.enter();
            future.poll_unpin(context)
        })
    }
}

impl CatalogProvider for InRuntime<dyn CatalogProvider> {
    fn schema_names(&self) -> Vec<String> {
        self.inner.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(self.wrap_child(self.inner.schema(name)?))
    }
}

#[async_trait]
impl SchemaProvider for InRuntime<dyn SchemaProvider> {
    fn table_names(&self) -> Vec<String> {
        self.inner.table_names()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        let table = self.run_future(self.inner.table(name)).await?;
        Ok(table.map(|table| self.wrap_child(table) as _))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.inner.table_exist(name)
    }
}

#[async_trait]
impl TableProvider for InRuntime<dyn TableProvider> {
    fn schema(&self) -> SchemaRef {
        self.inner.schema()
    }

    fn table_type(&self) -> TableType {
        self.inner.table_type()
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let mut support = self.inner.supports_filters_pushdown(filters)?;
        for (support, filter) in support.iter_mut().zip(filters) {
            if has_function_call(filter)? {
                *support = TableProviderFilterPushDown::Unsupported;
            }
        }
        Ok(support)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.run_future(self.inner.scan(session, projection, filters, limit))
            .await
    }

    async fn insert_into(
        &self,
        session: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.run_future(self.inner.insert_into(session, input, operation))
            .await
    }
}
