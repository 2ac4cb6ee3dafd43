//! Blocking calls on local disk, with the syncs that make them durable.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind as Io, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use datafusion_hive_model::{Error, ErrorKind, Result};
use object_store::ObjectMeta;
use uuid::Uuid;

use super::convert_join_error;

/// Runs `call` where it may block.
pub(crate) async fn run_blocking<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let result = tokio::task::spawn_blocking(call).await;
    result
        .map_err(convert_join_error)?
        .map_err(convert_io_error)
}

pub(super) fn convert_io_error(error: io::Error) -> Error {
    let kind = match error.kind() {
        Io::NotFound | Io::NotADirectory => ErrorKind::NotFound,
        Io::AlreadyExists => ErrorKind::AlreadyExists,
        Io::InvalidFilename => ErrorKind::Invalid,
        _ => ErrorKind::Unavailable,
    };
    Error::new(kind, error.to_string())
}

pub(super) fn to_object_meta(
    path: object_store::path::Path,
    metadata: &Metadata,
) -> io::Result<ObjectMeta> {
    let last_modified: chrono::DateTime<chrono::Utc> = metadata.modified()?.into();
    let (inode, time) = (metadata.ino(), last_modified.timestamp_micros());
    Ok(ObjectMeta {
        location: path,
        last_modified,
        size: metadata.len(),
        // The form that `LocalFileSystem` checks preconditions against.
        e_tag: Some(format!("{inode:x}-{time:x}-{:x}", metadata.len())),
        version: None,
    })
}

pub(super) fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Runs `create`, which makes `path`, and makes its directories if they turn out to be missing.
/// Returns the directories that gained a subdirectory, and so need a sync.
pub(crate) fn with_parents<T>(
    path: &Path,
    create: impl Fn() -> io::Result<T>,
) -> io::Result<(T, Vec<PathBuf>)> {
    let mut changed = Vec::new();
    // Another process may be removing the same directories because they are empty.
    for _ in 0..3 {
        match create() {
            Err(error) if error.kind() == Io::NotFound => {}
            other => return Ok((other?, changed)),
        }
        let missing = path.ancestors().skip(1).take_while(|f| !f.exists());
        changed.extend(missing.filter_map(Path::parent).map(PathBuf::from));
        match path.parent().map(fs::create_dir_all) {
            Some(Err(error)) if error.kind() != Io::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok((create()?, changed))
}

/// A hidden name beside `path`, for a file that is not complete yet.
pub(super) fn generate_temp_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.tmp", Uuid::new_v4().simple()))
}

/// Creates the file `path` atomically and syncs it. `fill` writes the temporary file.
pub(super) fn write_atomically(
    path: &Path,
    replace: bool,
    fill: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<()> {
    let hidden = generate_temp_path(path);
    let result = with_parents(&hidden, || fill(&hidden)).and_then(|((), changed)| {
        changed.iter().try_for_each(|directory| sync(directory))?;
        sync(&hidden)?;
        if replace {
            fs::rename(&hidden, path)
        } else {
            fs::hard_link(&hidden, path)
        }
    });
    // It is gone already after a rename, and readers skip it otherwise.
    let _ = fs::remove_file(&hidden);
    result.and_then(|()| path.parent().map_or(Ok(()), sync))
}

/// Adds to a file without keeping it open, since one INSERT may write thousands at once.
pub(super) fn append(path: &Path, bytes: &[u8], first: bool) -> io::Result<Vec<PathBuf>> {
    let (mut file, changed) = match first {
        true => with_parents(path, || File::create_new(path))?,
        false => (File::options().append(true).open(path)?, Vec::new()),
    };
    file.write_all(bytes)?;
    // This hint starts writing the new bytes to disk, so that little is left for the commit's sync.
    // Pages that are still being written stay in the cache.
    #[cfg(target_os = "linux")]
    if bytes.len() >= 256 << 10 {
        let start = file.metadata()?.len().saturating_sub(bytes.len() as u64);
        let _ = rustix::fs::fadvise(&file, start, None, rustix::fs::Advice::DontNeed);
    }
    Ok(changed)
}

pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    // A missing source must not be mistaken for a missing directory of the target.
    fs::metadata(from)?;
    write_atomically(to, true, |hidden| fs::copy(from, hidden).map(drop))
}

/// Moves a file, or copies it to another file system. The caller syncs the directories.
pub(super) fn publish(from: &Path, to: &Path) -> io::Result<()> {
    match with_parents(to, || fs::rename(from, to)) {
        Err(error) if error.kind() == Io::CrossesDevices => copy(from, to),
        other => other.map(drop),
    }
}

pub(super) fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if is_missing(&error) => Ok(()),
        other => other,
    }
}

/// Whether `error` means that a path does not exist. That includes a name that is too long, and a
/// parent that is a file.
pub(super) fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        Io::NotFound | Io::NotADirectory | Io::InvalidFilename
    )
}
