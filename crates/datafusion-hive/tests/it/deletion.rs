//! Random destructive statements on overlapping, nested, linked and migrated tables change no
//! protected file. The expected set is computed here from the file system and the layout alone.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use datafusion_hive::HiveSessionExt;
use fastrand::Rng;

use crate::fixture::{TestWarehouse, choose_random, collect_rows, get_iteration_count};

const DIRECTORIES: [&str; 7] = ["a", "a", "a/b", "a/b/c", "a/k=1", "ab", "d"];

/// A table as the test declared it.
struct TestTable {
    name: String,
    /// With symbolic links resolved.
    location: PathBuf,
    is_partitioned: bool,
    /// The files that the table had when it was migrated to Iceberg.
    migrated_files: Option<BTreeSet<PathBuf>>,
}

struct Scenario {
    warehouse: TestWarehouse,
    random: Rng,
    root: PathBuf,
    tables: Vec<TestTable>,
    /// The files that are clearly not table data.
    documents: Vec<PathBuf>,
    /// The statements so far, for the failure message.
    history: Vec<String>,
}

/// The content of each regular file under `directory`, without links and commit logs.
fn read_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let file_type = entry.file_type().unwrap();
        if file_type.is_file() {
            files.insert(entry.path(), fs::read(entry.path()).unwrap());
        } else if file_type.is_dir() && entry.file_name() != "_dfhive" {
            files.extend(read_files(&entry.path()));
        }
    }
    files
}

impl Scenario {
    async fn new(seed: u64) -> Self {
        let warehouse = TestWarehouse::new().await;
        fs::create_dir(warehouse.get_path("data")).unwrap();
        symlink(warehouse.get_path("data"), warehouse.get_path("alias")).unwrap();
        let mut scenario = Self {
            root: warehouse.get_path("data").canonicalize().unwrap(),
            warehouse,
            random: Rng::with_seed(seed),
            tables: Vec::new(),
            documents: Vec::new(),
            history: vec![format!("-- seed {seed}")],
        };
        for index in 0..scenario.random.usize(2..5) {
            scenario.create_table(format!("t{index}")).await;
        }
        scenario.add_links().await;
        for index in 0..scenario.tables.len() {
            if scenario.random.usize(..4) == 0 {
                scenario.migrate_table(index).await;
            }
        }
        scenario.add_documents();
        scenario
    }

    async fn try_sql(&mut self, sql: String) -> Option<Vec<String>> {
        let result = collect_rows(self.warehouse.session.hive_sql(&sql).await).await;
        self.history.push(format!("{sql}; -- {result:?}"));
        result.ok()
    }

    /// One of several equivalent locations of `directory`.
    fn format_location(&mut self, directory: &str) -> String {
        let root = self.root.display();
        match self.random.usize(..4) {
            0 => format!("{root}/{directory}"),
            1 => format!("file://{root}/{directory}/"),
            2 => format!("file:{root}/x/../{directory}"),
            _ => format!("{}/{directory}", self.warehouse.get_path("alias").display()),
        }
    }

    async fn create_table(&mut self, name: String) {
        let directory = choose_random(&mut self.random, &DIRECTORIES);
        let location = self.format_location(directory);
        let is_partitioned = self.random.bool();
        let columns = match is_partitioned {
            true => "(id int) PARTITIONED BY (k int)",
            false => "(id int, k int)",
        };
        let is_projected = is_partitioned && self.random.usize(..3) == 0;
        let owns_files = self.random.usize(..4) > 0;
        let sql = format!(
            "CREATE EXTERNAL TABLE {name} {columns} STORED AS PARQUET LOCATION '{location}' \
             TBLPROPERTIES ('external.table.purge' = '{owns_files}', 'projection.enabled' = \
             '{is_projected}', 'projection.k.type' = 'integer', 'projection.k.range' = '1,2')"
        );
        assert!(self.try_sql(sql).await.is_some(), "{:#?}", self.history);
        if is_partitioned {
            let sql = format!("ALTER TABLE {name} ADD PARTITION (k = 1) PARTITION (k = 2)");
            self.try_sql(sql).await.unwrap();
        }
        for _ in 0..2 {
            let sql = format!("INSERT INTO {name} VALUES (1, 1), (2, 2)");
            self.try_sql(sql).await.unwrap();
        }
        self.tables.push(TestTable {
            name,
            location: self.root.join(directory),
            is_partitioned,
            migrated_files: None,
        });
    }

    /// Links to a directory and to a file that lie outside every table.
    async fn add_links(&mut self) {
        let outside = self.root.join("outside");
        let sql = format!(
            "COPY (SELECT CAST(7 AS int) AS id) TO '{}/f.parquet'",
            outside.display()
        );
        self.try_sql(sql).await.unwrap();
        for table in &self.tables {
            let directory = table
                .location
                .join(if table.is_partitioned { "k=2" } else { "" });
            let link = directory.join(format!("link_{}", table.name));
            match self.random.usize(..8) {
                0 => symlink(&outside, link).unwrap(),
                1 => symlink(outside.join("f.parquet"), link).unwrap(),
                _ => {}
            }
        }
    }

    fn add_documents(&mut self) {
        for table in &self.tables {
            if self.random.usize(..5) == 0 {
                let name = choose_random(&mut self.random, &["notes.md", "notes", ".env"]);
                self.documents.push(table.location.join(name));
                fs::write(table.location.join(name), "not a row").unwrap();
            }
        }
    }

    async fn migrate_table(&mut self, index: usize) {
        let name = self.tables[index].name.clone();
        let paths = self.try_sql(format!("SELECT \"$path\" FROM {name}")).await;
        let resolve = |path: &String| Path::new(path.trim_start_matches("file:")).canonicalize();
        let files = paths
            .iter()
            .flatten()
            .map(|path| resolve(path).unwrap())
            .collect();
        let sql = format!("ALTER TABLE {name} SET PROPERTIES type = 'ICEBERG'");
        if paths.is_some() && self.try_sql(sql).await.is_some() {
            self.tables[index].migrated_files = Some(files);
        }
    }

    /// A destructive statement on the table at `index`, and the directory that it moves files from.
    fn generate_statement(&mut self, index: usize) -> (String, Option<PathBuf>) {
        let (name, k) = (self.tables[index].name.clone(), self.random.u8(1..3));
        let (partition, filter) = match self.tables[index].is_partitioned {
            true => (format!("PARTITION (k = {k})"), format!("WHERE k = {k}")),
            false => Default::default(),
        };
        let sql = match self.random.usize(..10) {
            0 | 1 => format!("INSERT OVERWRITE TABLE {name} VALUES (9, {k})"),
            2 => format!("ALTER TABLE {name} EXECUTE optimize"),
            3 => format!("TRUNCATE TABLE {name}"),
            4 => format!("DELETE FROM {name} {filter}"),
            5 => format!("ALTER TABLE {name} DROP PARTITION (k = {k})"),
            6 => format!("ALTER TABLE {name} PARTITION (k = {k}) RENAME TO PARTITION (k = 3)"),
            7 => {
                let directory = choose_random(&mut self.random, &DIRECTORIES);
                let path = self.format_location(directory);
                let sql = format!("LOAD DATA INPATH '{path}' INTO TABLE {name} {partition}");
                return (sql, Some(self.root.join(directory)));
            }
            _ => format!("DROP TABLE {name}"),
        };
        (sql, None)
    }

    /// Whether a statement on the table at `index`, which removes files from `directory`, must
    /// leave `file` unchanged.
    fn is_protected(&self, file: &Path, index: usize, directory: &Path) -> bool {
        let is_used_by = |other: &TestTable| {
            let is_nested = other.location != directory && other.location.starts_with(directory);
            let is_metadata = file.starts_with(other.location.join("_iceberg"));
            is_nested && file.starts_with(&other.location)
                || (other.migrated_files.as_ref())
                    .is_some_and(|files| is_metadata || files.contains(file))
        };
        let mut tables = self.tables.iter().enumerate();
        !file.starts_with(directory)
            || self.documents.iter().any(|document| document == file)
            || tables.any(|(other_index, other)| other_index != index && is_used_by(other))
    }

    /// Runs one statement and checks the files. Returns its verb and the number of files it
    /// removed, or `None` for the count if it failed.
    async fn run_statement(&mut self) -> (String, Option<usize>) {
        let index = self.random.usize(..self.tables.len());
        let (sql, source) = self.generate_statement(index);
        let directory = source.unwrap_or_else(|| self.tables[index].location.clone());
        let before = read_files(&self.root);
        let has_succeeded = self.try_sql(sql.clone()).await.is_some();
        let after = read_files(&self.root);
        let mut removed_count = 0;
        for (file, content) in before {
            if after.get(&file) != Some(&content) {
                removed_count += 1;
                assert!(
                    has_succeeded && !self.is_protected(&file, index, &directory),
                    "{} was changed by the last of:\n{}",
                    file.display(),
                    self.history.join("\n")
                );
            }
        }
        if has_succeeded && sql.starts_with("DROP TABLE") {
            self.tables.remove(index);
        }
        let verbs = [
            "OVERWRITE",
            "optimize",
            "TRUNCATE",
            "DELETE",
            "DROP PARTITION",
            "RENAME",
            "LOAD",
        ];
        let verb = verbs.into_iter().find(|verb| sql.contains(verb));
        (
            verb.unwrap_or("DROP TABLE").into(),
            has_succeeded.then_some(removed_count),
        )
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn destructive_statements_change_no_protected_file() {
    let (mut removing_verbs, mut failure_count) = (BTreeSet::new(), 0);
    for seed in 0..get_iteration_count(40, 3000) {
        let mut scenario = Scenario::new(seed).await;
        for _ in 0..8 {
            if scenario.tables.is_empty() {
                break;
            }
            match scenario.run_statement().await {
                (verb, Some(1..)) => drop(removing_verbs.insert(verb)),
                (_, Some(0)) => {}
                (_, None) => failure_count += 1,
            }
        }
    }
    assert_eq!(
        removing_verbs.len(),
        8,
        "only {removing_verbs:?} removed files"
    );
    assert!(failure_count > 0, "no statement was rejected");
}
