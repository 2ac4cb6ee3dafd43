//! The counts in a snapshot's summary, under the keys that Iceberg's own library uses.

use std::collections::HashMap;

use iceberg::spec::{DataContentType, Operation, Summary};

use crate::manifest::ContentFile;

/// The keys for what was added, what was removed and the new total, in the order of [`FileTotals::to_array`].
const SUMMARY_KEYS: [[&str; 3]; 6] = [
    ["added-data-files", "deleted-data-files", "total-data-files"],
    ["added-records", "deleted-records", "total-records"],
    ["added-files-size", "removed-files-size", "total-files-size"],
    [
        "added-delete-files",
        "removed-delete-files",
        "total-delete-files",
    ],
    [
        "added-position-deletes",
        "removed-position-deletes",
        "total-position-deletes",
    ],
    [
        "added-equality-deletes",
        "removed-equality-deletes",
        "total-equality-deletes",
    ],
];

/// The size of a set of files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileTotals {
    pub(crate) files: u64,
    pub(crate) rows: u64,
    pub(crate) bytes: u64,
    delete_files: u64,
    position_deletes: u64,
    equality_deletes: u64,
}

impl FileTotals {
    pub(crate) fn add_file(&mut self, file: &ContentFile) {
        let (files, rows) = match file.content {
            DataContentType::Data => (&mut self.files, &mut self.rows),
            DataContentType::PositionDeletes => {
                (&mut self.delete_files, &mut self.position_deletes)
            }
            DataContentType::EqualityDeletes => {
                (&mut self.delete_files, &mut self.equality_deletes)
            }
        };
        *files += 1;
        *rows = rows.saturating_add(file.row_count);
        let size = file
            .extras
            .content_size
            .map_or(file.size, |size| size as u64);
        self.bytes = self.bytes.saturating_add(size);
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn to_array(self) -> [u64; 6] {
        [
            self.files,
            self.rows,
            self.bytes,
            self.delete_files,
            self.position_deletes,
            self.equality_deletes,
        ]
    }
}

/// A total that the parent lacks is left out.
pub(super) fn build_summary(
    operation: Operation,
    parent: Option<&Summary>,
    added: &FileTotals,
    removed: &FileTotals,
) -> Summary {
    let mut entries = HashMap::from([("engine-name".to_owned(), "datafusion-hive".to_owned())]);
    for (keys, (added, removed)) in SUMMARY_KEYS
        .into_iter()
        .zip(added.to_array().into_iter().zip(removed.to_array()))
    {
        let before = parent.map_or(Some(0), |parent| {
            parent
                .additional_properties
                .get(keys[2])?
                .parse::<u64>()
                .ok()
        });
        let total = before.and_then(|before| before.checked_add(added)?.checked_sub(removed));
        let counts = [
            (added > 0).then_some(added),
            (removed > 0).then_some(removed),
            total,
        ];
        let counts = keys.into_iter().zip(counts);
        entries
            .extend(counts.filter_map(|(key, count)| Some((key.to_owned(), count?.to_string()))));
    }
    Summary {
        operation,
        additional_properties: entries,
    }
}
