//! Reads position delete files, deletion vectors and equality delete files.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use datafusion_hive_formats::{
    ColumnMapping, ColumnMappingMode, Format, LossCounter, read_mapped_columns,
};
use datafusion_hive_model::{Error, Field, HiveType, Result, StorageFormat};
use datafusion_hive_warehouse::{DataFile, StorageRegistry};
use iceberg::spec::{DataContentType, DataFileFormat};
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::vector::{decode_vector, encode_vector};
use super::{EqualityKeys, create_row_converter};
use crate::blocking::run_blocking;
use crate::error::to_corrupt_error;
use crate::lineage::create_reserved_field;
use crate::manifest::{ContentFile, ManifestEntry};
use crate::plan::to_data_file;
use crate::{FileScanTask, IcebergTable, name_mapping, types};

/// The reserved field ids of a position delete file's two columns.
pub(super) const PATH_ID: i32 = 2_147_483_546;
const POSITION_ID: i32 = 2_147_483_545;

/// A delete file, which is read when the first data file asks for it.
#[derive(Debug, Serialize, Deserialize)]
pub struct DeleteFile {
    pub(super) sequence: Option<i64>,
    file: DataFile,
    rows: u64,
    kind: DeleteFileKind,
    #[serde(skip)]
    content: OnceCell<DeleteContent>,
}

#[derive(Debug, Serialize, Deserialize)]
enum DeleteFileKind {
    Positions(StorageFormat),
    /// The data file, and the vector's bytes in the Puffin file.
    Vector(String, Range<u64>),
    Equality(StorageFormat, Vec<Field>),
    /// The data file, and the encoded vector of the rows that the running statement removes.
    Uncommitted(String, Vec<u8>),
}

#[derive(Debug)]
pub(super) enum DeleteContent {
    /// By data file.
    Positions(HashMap<String, RoaringTreemap>),
    Keys(Vec<Field>, Arc<EqualityKeys>),
}

impl DeleteFile {
    pub(super) async fn new(table: &IcebergTable, entry: ManifestEntry) -> Result<Self> {
        let file = &entry.file;
        let kind = get_delete_kind(table, file)
            .map_err(|error| error.context(format_args!("delete file {}", file.path)))?;
        Ok(Self {
            sequence: entry.sequence_number,
            file: to_data_file(&table.warehouse.stores, file).await?,
            rows: file.row_count,
            kind,
            content: OnceCell::new(),
        })
    }

    /// Deletes `positions` from the file of `task`, for the scans of the running statement only.
    pub(crate) fn from_positions(task: &FileScanTask, positions: &RoaringTreemap) -> Result<Self> {
        Ok(Self {
            sequence: None,
            file: task.file.clone(),
            rows: positions.len(),
            kind: DeleteFileKind::Uncommitted(task.path.clone(), encode_vector(positions)?),
            content: OnceCell::new(),
        })
    }

    pub(super) fn is_equality_delete(&self) -> bool {
        matches!(self.kind, DeleteFileKind::Equality(..))
    }

    pub(super) fn is_vector(&self) -> bool {
        matches!(self.kind, DeleteFileKind::Vector(..))
    }

    pub(super) async fn load_content(&self, stores: &StorageRegistry) -> Result<&DeleteContent> {
        let content = self.content.get_or_try_init(|| self.read(stores)).await;
        content.map_err(|error| {
            error.context(format_args!(
                "cannot read delete file {}",
                self.file.location
            ))
        })
    }

    async fn read(&self, stores: &StorageRegistry) -> Result<DeleteContent> {
        let file = stores.attach(&self.file).await?;
        match &self.kind {
            DeleteFileKind::Vector(path, range) => {
                self.decode_positions(path, &file.read_range(range.clone()).await?)
            }
            DeleteFileKind::Uncommitted(path, vector) => self.decode_positions(path, vector),
            DeleteFileKind::Positions(format) => {
                let fields = create_position_fields();
                Self::fold_batches(&file, *format, fields, add_positions)
                    .await
                    .map(DeleteContent::Positions)
            }
            DeleteFileKind::Equality(format, fields) => {
                let converter = create_row_converter(fields)?;
                let keys = Self::fold_batches(
                    &file,
                    *format,
                    fields.clone(),
                    move |keys: &mut EqualityKeys, columns| {
                        keys.extend(
                            converter
                                .convert_columns(columns)?
                                .iter()
                                .map(|row| row.data().into()),
                        );
                        Ok(())
                    },
                );
                Ok(DeleteContent::Keys(fields.clone(), Arc::new(keys.await?)))
            }
        }
    }

    fn decode_positions(&self, path: &str, vector: &[u8]) -> Result<DeleteContent> {
        let positions = decode_vector(vector)?;
        if positions.len() != self.rows {
            return Err(to_corrupt_error(
                "the deletion vector's row count differs from its manifest entry",
            ));
        }
        Ok(DeleteContent::Positions(HashMap::from([(
            path.to_owned(),
            positions,
        )])))
    }

    async fn fold_batches<T: Default + Send + 'static>(
        file: &DataFile,
        format: StorageFormat,
        fields: Vec<Field>,
        add: impl Fn(&mut T, &[ArrayRef]) -> Result<()> + Send + 'static,
    ) -> Result<T> {
        let (input, name) = (file.open().await?, file.location.name().to_owned());
        run_blocking(move || {
            let reader = Format::from_storage_format(format)?.open(&name, input, &fields)?;
            let mapping =
                ColumnMapping::new(&fields, &reader.schema(), ColumnMappingMode::FieldId)?;
            let sources = mapping.map_all_columns()?;
            if let Some(absent) = sources.iter().position(Option::is_none) {
                return Err(to_corrupt_error(format!(
                    "the delete file has no column {}",
                    fields[absent].name
                )));
            }
            let mut folded = T::default();
            for batch in read_mapped_columns(reader, fields, sources, LossCounter::default())? {
                add(&mut folded, &batch?.1)?;
            }
            Ok(folded)
        })
        .await
    }
}

/// The columns of a position delete file.
pub(super) fn create_position_fields() -> Vec<Field> {
    vec![
        create_reserved_field(PATH_ID, "file_path", HiveType::String),
        create_reserved_field(POSITION_ID, "pos", HiveType::BigInt),
    ]
}

fn get_delete_kind(table: &IcebergTable, file: &ContentFile) -> Result<DeleteFileKind> {
    let extras = &file.extras;
    if file.content == DataContentType::EqualityDeletes {
        if extras.equality_ids.is_empty() {
            return Err(to_corrupt_error("the manifest entry has no equality_ids"));
        }
        let fields = extras
            .equality_ids
            .iter()
            .map(|&id| find_equality_field(table, id as i32));
        return Ok(DeleteFileKind::Equality(
            file.storage_format()?,
            fields.collect::<Result<_>>()?,
        ));
    }
    if file.format != DataFileFormat::Puffin {
        return file.storage_format().map(DeleteFileKind::Positions);
    }
    let vector = || {
        let start = u64::try_from(extras.content_offset?).ok()?;
        let end = start.checked_add_signed(extras.content_size?)?;
        let path = extras.referenced_file.clone()?;
        (start < end && end <= file.size).then_some(DeleteFileKind::Vector(path, start..end))
    };
    vector().ok_or_else(|| {
        to_corrupt_error(
            "the manifest entry has no valid path, offset and size for the deletion vector",
        )
    })
}

/// The column `id`, from the newest schema that has it if it was dropped.
fn find_equality_field(table: &IcebergTable, id: i32) -> Result<Field> {
    if let Some(field) = table
        .fields()
        .iter()
        .find(|field| field.identity.id == Some(id))
    {
        return Ok(field.clone());
    }
    let schemas = table.metadata.schemas_iter();
    let columns = schemas
        .filter_map(|schema| Some((schema.schema_id(), schema.as_struct().field_by_id(id)?)));
    let (_, column) = columns
        .max_by_key(|(schema_id, _)| *schema_id)
        .ok_or_else(|| {
            let name = table
                .schema
                .name_by_field_id(id)
                .map_or(id.to_string(), str::to_owned);
            Error::unsupported(format!(
                "equality deletes on the nested field {name} are not supported"
            ))
        })?;
    types::get_column_type(column)?;
    let mapping = name_mapping::parse(table.metadata.properties())?;
    Ok(types::to_field(column, &mapping))
}

fn add_positions(
    by_file: &mut HashMap<String, RoaringTreemap>,
    columns: &[ArrayRef],
) -> Result<()> {
    for (path, position) in columns[0]
        .as_string_view()
        .iter()
        .zip(columns[1].as_primitive::<Int64Type>())
    {
        let (Some(path), Some(position @ 0..)) = (path, position) else {
            return Err(to_corrupt_error("a row has no path or no position"));
        };
        match by_file.get_mut(path) {
            Some(positions) => positions.insert(position as u64),
            None => by_file
                .entry(path.to_owned())
                .or_default()
                .insert(position as u64),
        };
    }
    Ok(())
}
