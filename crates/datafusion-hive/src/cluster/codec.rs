//! The codec that serializes our plans between Ballista's processes.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_hive_warehouse::StorageRegistry;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};

use super::functions::{self, AGGREGATES, HIGHER_ORDER};
use crate::HiveCatalog;
use crate::scan::proto;

/// The prefix of a serialized Hive scan. No Ballista message starts with a zero byte.
const SCAN_PREFIX: &[u8] = b"\0hive";

/// The `override_physical_codec` of a Ballista scheduler and its executors. It extends Ballista's
/// own codec with the scan of Hive and Iceberg tables and with Hive's functions.
///
/// Plans contain no credentials. With the default codec, an executor reads its credentials from the
/// environment.
#[derive(Debug, Default)]
pub struct HiveCodec {
    catalogs: Vec<HiveCatalog>,
    environment_stores: StorageRegistry,
    ballista_codec: BallistaPhysicalExtensionCodec,
}

impl HiveCodec {
    /// A gRPC message size limit that is large enough for a scan of a million files.
    pub const MAX_PLAN_BYTES: u32 = 1 << 30;

    /// Creates the codec of an executor. A table is read with the `storage` settings of the catalog
    /// in `catalogs` that has the same name as the client's. The metastores of `catalogs` are never
    /// used.
    pub fn new(catalogs: Vec<HiveCatalog>) -> Self {
        Self {
            catalogs,
            ..Self::default()
        }
    }

    fn get_catalog_stores(&self, name: &str) -> Option<StorageRegistry> {
        match self.catalogs.iter().find(|catalog| catalog.name() == name) {
            Some(catalog) => Some(catalog.get_warehouse(None).stores),
            None => self
                .catalogs
                .is_empty()
                .then(|| self.environment_stores.clone()),
        }
    }
}

impl PhysicalExtensionCodec for HiveCodec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(scan) = proto::encode_scan(&*node, self, converter)? else {
            return self.ballista_codec.try_encode(node, out, converter);
        };
        out.extend([SCAN_PREFIX, &scan].concat());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match bytes.strip_prefix(SCAN_PREFIX) {
            Some(scan) => proto::decode_scan(
                scan,
                |name| self.get_catalog_stores(name),
                &PhysicalPlanDecodeContext::new(context, self),
                converter,
            ),
            None => self
                .ballista_codec
                .try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
        functions::encode_scalar(function, out)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        functions::decode_scalar(name, bytes)
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
        functions::encode_aggregate(function, out)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        AGGREGATES.decode(name, bytes)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, out: &mut Vec<u8>) -> Result<()> {
        functions::encode_window(function, out)
    }

    fn try_decode_udwf(&self, name: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        functions::decode_window(name, bytes)
    }

    fn try_encode_higher_order_function(
        &self,
        function: &HigherOrderUDF,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        HIGHER_ORDER.encode(function.name(), |known| known == function, out)
    }

    fn try_decode_higher_order_function(
        &self,
        name: &str,
        bytes: &[u8],
    ) -> Result<Arc<HigherOrderUDF>> {
        HIGHER_ORDER.decode(name, bytes)
    }
}
