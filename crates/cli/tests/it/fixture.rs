//! Runs the binary in a temporary directory.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A working directory with the catalog file `hive.yaml`.
pub(crate) struct Shell {
    directory: tempfile::TempDir,
    namespace: Option<u32>,
}

impl Shell {
    pub(crate) fn new() -> Self {
        Self::with_catalog("warehouse: warehouse")
    }

    pub(crate) fn with_catalog(yaml: &str) -> Self {
        let shell = Self {
            directory: tempfile::tempdir().unwrap(),
            namespace: None,
        };
        shell.write("hive.yaml", yaml);
        shell
    }

    /// Runs commands in the mount namespace of `process`.
    pub(crate) fn with_namespace(self, process: u32) -> Self {
        Self {
            namespace: Some(process),
            ..self
        }
    }

    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    pub(crate) fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), content).unwrap();
    }

    /// `dfhive` with no arguments yet.
    pub(crate) fn create_command(&self) -> Command {
        let program = env!("CARGO_BIN_EXE_dfhive");
        let mut command = Command::new(self.namespace.map_or(program, |_| "nsenter"));
        if let Some(process) = self.namespace {
            command.args([
                "--user",
                "--mount",
                "--preserve-credentials",
                "--wd=.",
                "--target",
                &process.to_string(),
                program,
            ]);
        }
        command
            .current_dir(self.directory.path())
            .env("HOME", self.directory.path())
            .env("AWS_EC2_METADATA_DISABLED", "true");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub(crate) fn create_sql_command(&self, sql: &str) -> Command {
        let mut command = self.create_command();
        command.args([
            "--catalog",
            "hive.yaml",
            "--quiet",
            "--format",
            "csv",
            "-c",
            sql,
        ]);
        command
    }

    /// The lines that `sql` prints, without the header row.
    #[track_caller]
    pub(crate) fn query_rows(&self, sql: &str) -> Vec<String> {
        parse_csv_rows(&expect_success(&mut self.create_sql_command(sql)))
    }
}

pub(crate) fn parse_csv_rows(csv: &str) -> Vec<String> {
    csv.lines().skip(1).map(Into::into).collect()
}

/// The standard output of a command that must succeed.
#[track_caller]
pub(crate) fn expect_success(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        get_stderr(&output)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// The standard error of a command that must exit with 1.
#[track_caller]
pub(crate) fn expect_failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(
        output.status.code(),
        Some(1),
        "{command:?}: {}",
        get_stderr(&output)
    );
    get_stderr(&output)
}

pub(crate) fn get_stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub(crate) fn get_repository_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(relative)
}

/// The entries of `directory` that end in `.extension`, sorted. Panics if there are none.
pub(crate) fn list_files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let files = directory
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|found| found == extension))
        .collect();
    assert!(
        !files.is_empty(),
        "{} has no .{extension} file",
        directory.display()
    );
    files.sort();
    files
}

/// The topic directories of `sql-tests/`.
pub(crate) fn list_topics() -> Vec<PathBuf> {
    let entries = get_repository_path("sql-tests").read_dir().unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

/// `quick`, or `long` if `DFHIVE_TEST_LONG` is set.
pub(crate) fn get_iteration_count(quick: u64, long: u64) -> u64 {
    std::env::var_os("DFHIVE_TEST_LONG").map_or(quick, |_| long)
}
