//! Writes position delete files in format 2, and deletion vectors in format 3.
//!
//! Each holds all the deleted positions of one data file, and replaces that file's earlier ones.

use std::io::Write;
use std::sync::{Arc, mpsc};

use arrow_array::{Int64Array, RecordBatch, StringViewArray};
use arrow_schema::Schema;
use datafusion_hive_formats::{Format, WriteOptions};
use datafusion_hive_model::{Field, Result, StorageFormat};
use datafusion_hive_warehouse::Location;
use futures::{StreamExt, stream};
use iceberg::spec::{DataContentType, DataFileFormat};
use roaring::RoaringTreemap;
use serde_json::json;
use uuid::Uuid;

use super::file::{PATH_ID, create_position_fields};
use super::vector::encode_vector;
use crate::blocking::run_blocking;
use crate::commit::UncommittedFiles;
use crate::lineage::ROW_POSITION_ID;
use crate::manifest::{ContentFile, Metrics, OptionalFileFields};
use crate::plan::CONCURRENCY;
use crate::row_delta::DeletedPositions;
use crate::write::DATA_PATH;
use crate::{FileScanTask, IcebergTable};

const PUFFIN_MAGIC: &[u8] = b"PFA1";
const BATCH_ROWS: usize = 8192;

impl IcebergTable {
    /// Stores the delete files for `deletes`, and returns a manifest entry for each, in order.
    pub(crate) async fn write_delete_files(
        &self,
        deletes: &[DeletedPositions],
        files: &mut UncommittedFiles,
    ) -> Result<Vec<ContentFile>> {
        if deletes.is_empty() {
            return Ok(Vec::new());
        }
        let directory = self.resolve_directory(DATA_PATH, "data")?;
        let create_location =
            |format| directory.join(&format!("{}-deletes.{format}", Uuid::now_v7()));
        if self.has_row_lineage() {
            let location = create_location(DataFileFormat::Puffin)?;
            let (bytes, entries) = encode_puffin_file(deletes, &location)?;
            files.put(&self.warehouse, &location, bytes).await?;
            return Ok(entries);
        }
        let mut writes = Vec::new();
        for deleted in deletes {
            let location = create_location(DataFileFormat::Parquet)?;
            files.0.push(location.clone());
            writes.push(self.write_position_file(deleted, location));
        }
        // Await all uploads, or one could complete after the others have been cleaned up.
        let results: Vec<_> = stream::iter(writes).buffered(CONCURRENCY).collect().await;
        results.into_iter().collect()
    }

    async fn write_position_file(
        &self,
        deleted: &DeletedPositions,
        location: Location,
    ) -> Result<ContentFile> {
        let (path, positions) = (deleted.task.path.clone(), Arc::clone(&deleted.positions));
        let bytes = run_blocking(move || encode_position_file(&path, &positions)).await?;
        let mut entry = create_entry(&deleted.task, &deleted.positions, &location);
        entry.size = bytes.len() as u64;
        // Readers that predate `referenced_data_file` find the data file by these bounds.
        let bounds = vec![(PATH_ID, deleted.task.path.clone().into_bytes())];
        (entry.metrics.lower_bounds, entry.metrics.upper_bounds) = (bounds.clone(), bounds);
        self.warehouse.stores.put(&location, bytes.into()).await?;
        Ok(entry)
    }
}

/// The entry of a Parquet delete file, without its size.
fn create_entry(
    task: &FileScanTask,
    positions: &RoaringTreemap,
    location: &Location,
) -> ContentFile {
    ContentFile {
        content: DataContentType::PositionDeletes,
        path: location.to_qualified().to_string(),
        format: DataFileFormat::Parquet,
        partition: task.partition.clone(),
        row_count: positions.len(),
        size: 0,
        metrics: Metrics::default(),
        extras: OptionalFileFields {
            referenced_file: Some(task.path.clone()),
            ..OptionalFileFields::default()
        },
    }
}

fn encode_position_file(path: &str, positions: &RoaringTreemap) -> Result<Vec<u8>> {
    let (fields, (sender, chunks)) = (create_position_fields(), mpsc::channel());
    let schema = Arc::new(Schema::new(Vec::from_iter(
        fields.iter().map(Field::to_arrow),
    )));
    let sink = Box::new(ChunkSender(sender));
    let format = Format::from_storage_format(StorageFormat::Parquet)?;
    let mut writer = format.create(&fields, &WriteOptions::default(), sink)?;
    let path_count = BATCH_ROWS.min(positions.len() as usize);
    let paths = StringViewArray::from_iter_values(std::iter::repeat_n(path, path_count));
    let mut positions = positions.iter().map(|position| position as i64).peekable();
    while positions.peek().is_some() {
        let positions = Int64Array::from(Vec::from_iter(positions.by_ref().take(BATCH_ROWS)));
        let paths = Arc::new(paths.slice(0, positions.len()));
        writer.write(&RecordBatch::try_new(
            Arc::clone(&schema),
            vec![paths, Arc::new(positions)],
        )?)?;
    }
    writer.finish()?;
    Ok(Vec::from_iter(chunks.try_iter()).concat())
}

/// A file writer owns its sink, so the bytes come back through a channel.
struct ChunkSender(mpsc::Sender<Vec<u8>>);

impl Write for ChunkSender {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(std::io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// One Puffin file with a vector for each of `deletes`, and their manifest entries.
fn encode_puffin_file(
    deletes: &[DeletedPositions],
    location: &Location,
) -> Result<(Vec<u8>, Vec<ContentFile>)> {
    let (mut bytes, mut blobs, mut entries) = (PUFFIN_MAGIC.to_vec(), Vec::new(), Vec::new());
    for DeletedPositions { task, positions } in deletes {
        let vector = encode_vector(positions)?;
        blobs.push(json!({
            "type": "deletion-vector-v1", "fields": [ROW_POSITION_ID],
            "snapshot-id": -1, "sequence-number": -1,
            "offset": bytes.len(), "length": vector.len(),
            "properties": {
                "referenced-data-file": task.path, "cardinality": positions.len().to_string(),
            },
        }));
        let mut entry = create_entry(task, positions, location);
        entry.extras.content_offset = Some(bytes.len() as i64);
        entry.extras.content_size = Some(vector.len() as i64);
        entries.push(entry);
        bytes.extend(vector);
    }
    let footer =
        json!({"blobs": blobs, "properties": {"created-by": "datafusion-hive"}}).to_string();
    let (footer_length, flags) = ((footer.len() as u32).to_le_bytes(), [0; 4]);
    bytes.extend(
        [
            PUFFIN_MAGIC,
            footer.as_bytes(),
            &footer_length,
            &flags,
            PUFFIN_MAGIC,
        ]
        .concat(),
    );
    for entry in &mut entries {
        (entry.format, entry.size) = (DataFileFormat::Puffin, bytes.len() as u64);
    }
    Ok((bytes, entries))
}
