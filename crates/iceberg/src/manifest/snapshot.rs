//! Finds the manifests of a snapshot. One of format version 1 may list them itself, or without
//! their counts.

use datafusion_hive_model::{Error, Result};
use datafusion_hive_warehouse::Location;
use iceberg::spec::{FormatVersion, ManifestContentType, ManifestFile, ManifestStatus, Snapshot};
use serde::Deserialize;

use super::list::decode_list;
use crate::IcebergTable;
use crate::error::to_corrupt_error;

#[derive(Deserialize)]
struct StoredSnapshots {
    snapshots: Vec<StoredSnapshot>,
}

#[derive(Deserialize)]
struct StoredSnapshot {
    #[serde(rename = "snapshot-id")]
    id: i64,
    #[serde(default)]
    manifests: Vec<String>,
}

impl IcebergTable {
    /// The manifests of the snapshot that is read.
    pub(crate) async fn read_manifest_list(&self) -> Result<Vec<ManifestFile>> {
        match &self.snapshot {
            Some(snapshot) => self.read_manifests_of(snapshot).await,
            None => Ok(Vec::new()),
        }
    }

    /// The manifests of `snapshot`, with their counts unless the format version is 1.
    pub(crate) async fn read_manifests_of(&self, snapshot: &Snapshot) -> Result<Vec<ManifestFile>> {
        let mut manifests = match snapshot.manifest_list() {
            "" => self.read_embedded_manifests(snapshot.snapshot_id()).await?,
            path => decode_list(&self.warehouse.stores.read(&Location::parse(path)?).await?)
                .map_err(|error| error.context(format_args!("cannot read {path}")))?,
        };
        if self.metadata.format_version() > FormatVersion::V1 {
            for manifest in &mut manifests {
                if manifest.added_files_count.is_none() || manifest.added_rows_count.is_none() {
                    self.count_entries(manifest).await?;
                }
            }
        }
        Ok(manifests)
    }

    async fn read_embedded_manifests(&self, snapshot_id: i64) -> Result<Vec<ManifestFile>> {
        let StoredSnapshots { snapshots } = self.parse_stored_fields()?;
        let snapshot = snapshots.into_iter().find(|it| it.id == snapshot_id);
        let mut manifests = Vec::new();
        for path in snapshot.map(|it| it.manifests).unwrap_or_default() {
            let bytes = self.warehouse.stores.read(&Location::parse(&path)?).await?;
            let add_path = |error: Error| error.context(format_args!("cannot read {path}"));
            manifests.push(ManifestFile {
                partition_spec_id: read_spec_id(&bytes).map_err(add_path)?,
                manifest_length: bytes.len() as i64,
                manifest_path: path,
                content: ManifestContentType::Data,
                sequence_number: 0,
                min_sequence_number: 0,
                added_snapshot_id: snapshot_id,
                added_files_count: None,
                existing_files_count: None,
                deleted_files_count: None,
                added_rows_count: None,
                existing_rows_count: None,
                deleted_rows_count: None,
                partitions: None,
                key_metadata: None,
                first_row_id: None,
            });
        }
        Ok(manifests)
    }

    /// Fills in the counts of `manifest`, which a manifest list needs from format version 2 on.
    async fn count_entries(&self, manifest: &mut ManifestFile) -> Result<()> {
        let read = self.read_manifest(manifest.clone(), |entry| {
            (entry.status, entry.file.row_count)
        });
        let (_, entries) = read.await?;
        let count = |status| {
            let rows = entries
                .iter()
                .filter(|entry| entry.0 == status)
                .map(|entry| entry.1);
            (Some(rows.clone().count() as u32), Some(rows.sum()))
        };
        (manifest.added_files_count, manifest.added_rows_count) = count(ManifestStatus::Added);
        (manifest.existing_files_count, manifest.existing_rows_count) =
            count(ManifestStatus::Existing);
        manifest.deleted_files_count.get_or_insert(0);
        manifest.deleted_rows_count.get_or_insert(0);
        Ok(())
    }
}

/// The partition spec that the header of a manifest names. The earliest writers had only spec 0.
fn read_spec_id(manifest: &[u8]) -> Result<i32> {
    let reader = apache_avro::Reader::new(manifest).map_err(to_corrupt_error)?;
    match reader.user_metadata().get("partition-spec-id") {
        Some(id) => serde_json::from_slice(id).map_err(to_corrupt_error),
        None => Ok(0),
    }
}
