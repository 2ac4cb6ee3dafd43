//! Opens the SQLite file, checks its format and runs one transaction on it.
//!
//! Every transaction opens its own connection, which costs a fraction of a millisecond and leaves
//! no cached state. The file uses a rollback journal rather than a write-ahead log, because a
//! reader of the latter must be able to create files in the same directory.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use datafusion_hive_model::Error;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

/// Identifies the file as a metastore of this library: "DFHV".
const APPLICATION_ID: i32 = 0x4446_4856;
/// Must be incremented on any change to the tables below, to the JSON in them or to `key.rs`.
const FORMAT_VERSION: i32 = 1;
const LOCK_TIMEOUT: Duration = Duration::from_secs(25);

/// `layouts` stores each distinct storage descriptor once, without its location. `key_types` are
/// the types that the partition index keys were encoded with, and the column `folder` is the
/// normalized location.
const CREATE_TABLES_SQL: &str = r#"
    CREATE TABLE schemas (name TEXT PRIMARY KEY, definition TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE tables (
        id INTEGER PRIMARY KEY, schema TEXT NOT NULL, name TEXT NOT NULL,
        definition TEXT NOT NULL, key_types TEXT NOT NULL, UNIQUE (schema, name));
    CREATE TABLE layouts (
        id INTEGER PRIMARY KEY, table_id INTEGER NOT NULL, definition TEXT NOT NULL,
        UNIQUE (table_id, definition));
    CREATE TABLE partitions (
        table_id INTEGER, key BLOB, layout_id INTEGER NOT NULL, location TEXT NOT NULL,
        parameters TEXT NOT NULL, folder TEXT, PRIMARY KEY (table_id, key)) WITHOUT ROWID;
    CREATE INDEX partitions_by_folder ON partitions (folder);
    CREATE TABLE statistics (
        table_id INTEGER, partition TEXT, name TEXT, definition TEXT NOT NULL,
        PRIMARY KEY (table_id, partition, name)) WITHOUT ROWID;
    INSERT INTO schemas VALUES ('default', '{"name":"default","parameters":{}}');
"#;

/// The kind of access that a transaction needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum AccessMode {
    Read,
    /// Modifies an existing object, so it never creates the database file.
    Update,
    /// Creates the database file if it does not exist.
    Create,
}

/// An error for the caller, or a database error to which the file name is still to be added.
pub(super) enum TransactionError {
    Rejected(Error),
    Sqlite(rusqlite::Error),
    Corrupt(Box<dyn std::error::Error + Send + Sync>),
}

pub(super) type TransactionResult<T> = Result<T, TransactionError>;

#[derive(Debug)]
pub(super) enum SqliteDatabase {
    File(PathBuf),
    Memory(Mutex<Option<Connection>>),
}

impl SqliteDatabase {
    /// Runs `work` in one transaction, blocking until it is on disk.
    pub(super) fn run_transaction<T>(
        &self,
        access: AccessMode,
        work: impl FnOnce(&Connection) -> TransactionResult<T>,
    ) -> Result<T, Error> {
        let result = match self {
            Self::File(path) => run_on_file(path, access, work),
            Self::Memory(cached) => run_in_memory(
                &mut cached.lock().unwrap_or_else(PoisonError::into_inner),
                work,
            ),
        };
        result.map_err(|failure| self.convert_error(failure))
    }

    fn convert_error(&self, failure: TransactionError) -> Error {
        let name = match self {
            Self::File(path) => format!("the metastore {}", path.display()),
            Self::Memory(_) => "the metastore in memory".to_owned(),
        };
        let error = match failure {
            TransactionError::Rejected(error) => return error,
            TransactionError::Corrupt(cause) => {
                return Error::corrupt(format!("{name} has a corrupt entry")).with_source(cause);
            }
            TransactionError::Sqlite(error) => error,
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy) => Error::unavailable(format!(
                "another process has kept {name} locked for {LOCK_TIMEOUT:?}"
            )),
            Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => {
                Error::corrupt(format!("{name} is corrupt or is not a SQLite database"))
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                Error::unavailable(format!("cannot use {name}"))
                    .with_help("check the permissions of the file and of its directory")
            }
            _ => Error::unavailable(format!("cannot use {name}")),
        }
        .with_source(error)
    }
}

fn run_in_memory<T>(
    cached: &mut Option<Connection>,
    work: impl FnOnce(&Connection) -> TransactionResult<T>,
) -> TransactionResult<T> {
    let connection = match cached {
        Some(connection) => connection,
        None => {
            let connection = Connection::open_in_memory()?;
            connection.execute_batch(CREATE_TABLES_SQL)?;
            cached.insert(connection)
        }
    };
    let transaction = connection.transaction()?;
    let output = work(&transaction)?;
    transaction.commit()?;
    Ok(output)
}

fn run_on_file<T>(
    path: &Path,
    access: AccessMode,
    work: impl FnOnce(&Connection) -> TransactionResult<T>,
) -> TransactionResult<T> {
    let convert_io_error = |cause: std::io::Error| {
        Error::unavailable(format!("cannot use the metastore {}", path.display()))
            .with_source(cause)
    };
    // Readers request write access too, to roll back the journal of a killed writer. SQLite opens
    // the file read-only if it lacks write permission.
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    if access == AccessMode::Create {
        flags |= OpenFlags::SQLITE_OPEN_CREATE;
        let directory = path.parent().unwrap_or(path);
        std::fs::create_dir_all(directory).map_err(convert_io_error)?;
    } else if !path.try_exists().map_err(convert_io_error)? {
        return run_in_memory(&mut None, work);
    }
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(LOCK_TIMEOUT)?;
    let transaction = if access == AccessMode::Read {
        connection.transaction()?
    } else {
        // EXTRA also syncs the journal's removal, which is the commit. The large cache, filled
        // only as needed, keeps readers from being locked out until a big write commits.
        connection.execute_batch(
            "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; PRAGMA cache_size = -262144",
        )?;
        connection.transaction_with_behavior(TransactionBehavior::Immediate)?
    };
    if is_uninitialized(&transaction, path)? {
        if access != AccessMode::Create {
            return run_in_memory(&mut None, work);
        }
        transaction.execute_batch(CREATE_TABLES_SQL)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", FORMAT_VERSION)?;
    }
    let output = work(&transaction)?;
    transaction.commit()?;
    Ok(output)
}

/// Whether nothing has been committed to the file yet. Fails on an unsupported format.
fn is_uninitialized(connection: &Connection, path: &Path) -> TransactionResult<bool> {
    let header = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    let path = path.display();
    match (header("application_id")?, header("user_version")?) {
        (APPLICATION_ID, FORMAT_VERSION) => Ok(false),
        (APPLICATION_ID, version) => Err(Error::unsupported(format!(
            "the metastore {path} has format version {version}, and this release reads only version {FORMAT_VERSION}"
        ))
        .with_help("use a newer release")
        .into()),
        (0, 0) if header("schema_version")? == 0 => Ok(true),
        _ => Err(Error::invalid(format!("{path} is another program's database, not a metastore")).into()),
    }
}

impl From<Error> for TransactionError {
    fn from(error: Error) -> Self {
        Self::Rejected(error)
    }
}

impl From<rusqlite::Error> for TransactionError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<serde_json::Error> for TransactionError {
    fn from(error: serde_json::Error) -> Self {
        Self::Corrupt(error.into())
    }
}
