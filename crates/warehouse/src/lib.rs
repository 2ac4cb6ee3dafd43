//! Tables on storage: their files, the commit protocol and the DDL operations that change them.
//!
//! A [`Warehouse`] joins a metastore to [`StorageRegistry`]. [`Warehouse::list_files`] finds what a query reads,
//! and [`Warehouse::begin_transaction`] starts a write. Nothing here knows SQL or DataFusion, or blocks the runtime.

mod commit;
mod confinement;
pub mod ddl;
mod export;
mod guard;
mod listing;
mod location;
mod progress;
mod spark;
mod storage;
mod warehouse;

pub use commit::{
    CommitSummary, Destination, HiveTransaction, LoadMode, StagedFile, TableLockGuard, WriteMode,
};
pub use guard::{FileDeletion, FileSizes, IcebergReader};
pub use listing::{
    AcidPartition, Listing, ListingOptions, ListingTrace, PartitionFilter, ProjectedDirectory,
    TablePartition,
};
pub use location::Location;
pub use progress::Progress;
pub use storage::{
    DataFile, Interceptor, ObjectStoreResolver, PrefetchSlot, Prefetcher, StorageRegistry, Upload,
};
pub use warehouse::{OWNS_FILES, TableType, Warehouse, get_table_location, owns_files};
