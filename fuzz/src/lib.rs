//! Reads bytes as a file of some format. An error is fine; a panic, a hang or a huge allocation is not.

use std::sync::Arc;

use bytes::Bytes;
use datafusion_hive_formats::{Format, ReadOptions};
use datafusion_hive_model::{Field, Result, StorageDescriptor, StorageFormat};

/// The types of columns that every format has.
pub const SCALAR_TYPES: &str =
    "int string bigint double decimal(9,2) date timestamp boolean char(3) binary";
/// Collections first, so that short inputs reach them.
pub const NESTED_TYPES: &str = "array<int> map<string,decimal(30,4)> struct<a:timestamp,b:array<varchar(2)>> tinyint string float";

/// One of `choices`, by the input's length, which leaves every byte to the parser.
pub fn choose_by_length<T: Copy>(data: &[u8], choices: &[T]) -> T {
    choices[data.len() % choices.len()]
}

/// Reads the file `name` whole and in two splits. Returns both row counts if all three succeed.
pub fn read_file(
    format: StorageFormat,
    settings: &[(&str, &str)],
    types: &str,
    name: &str,
    data: &[u8],
) -> Option<(usize, usize)> {
    let mut storage = StorageDescriptor::default();
    format.apply(&mut storage);
    read_stored_file(storage, settings, types, name, data)
}

/// Like [`read_file`], for a text file of the SerDe `class`.
pub fn read_with_serde(class: &str, settings: &[(&str, &str)], types: &str, data: &[u8]) {
    let mut storage = StorageDescriptor::default();
    StorageFormat::TextFile.apply(&mut storage);
    storage.serde = class.into();
    read_stored_file(storage, settings, types, "", data);
}

fn read_stored_file(
    mut storage: StorageDescriptor,
    settings: &[(&str, &str)],
    types: &str,
    name: &str,
    data: &[u8],
) -> Option<(usize, usize)> {
    storage.serde_parameters.extend(
        settings
            .iter()
            .map(|&(key, value)| (key.into(), value.into())),
    );
    let format = Format::new(&storage, &Default::default()).ok()?;
    let fields = types
        .split(' ')
        .zip('a'..)
        .map(|(kind, name)| Field::new(name, kind.parse().unwrap()));
    let (fields, bytes) = (
        Vec::from_iter(fields),
        Arc::new(Bytes::copy_from_slice(data)),
    );
    let count_rows = |range| -> Result<usize> {
        let reader = format.open(name, bytes.clone(), &fields)?;
        reader.statistics()?;
        let columns = (0..reader.schema().fields().len()).collect();
        // A few bytes of run lengths may validly encode billions of rows.
        let batches = reader
            .read(ReadOptions {
                range,
                ..ReadOptions::from_columns(columns)
            })?
            .take(20);
        batches.map(|batch| Ok(batch?.num_rows())).sum()
    };
    let middle = data.len() as u64 / 2;
    let [whole, first, second] = [0..u64::MAX, 0..middle, middle..u64::MAX].map(count_rows);
    Some((whole.ok()?, first.ok()? + second.ok()?))
}

/// Replaces the fuzzer's hook, which would abort at the panics of a library that the reader turns into errors.
pub fn abort_only_on_own_panics() {
    std::panic::set_hook(Box::new(|panic| {
        if panic
            .location()
            .is_some_and(|it| it.file().contains("formats/src"))
        {
            eprintln!("{panic}");
            std::process::abort();
        }
    }));
}
