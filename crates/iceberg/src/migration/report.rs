//! The result of a migration, as an error, as warnings or as rows.

use std::fmt::Display;

use arrow_array::RecordBatch;
use datafusion_hive_model::{Error, HiveType, Result, Table};
use datafusion_hive_warehouse::DataFile;

use crate::system_tables::{build_batch, build_column, to_integer_value, to_string_value};

/// The outcome for one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Ready,
    Migrated,
    Rejected,
    /// It is not a Hive table.
    Skipped,
    /// An error ended its migration.
    Failed,
}

/// The kind of finding for a file that was not imported unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FindingKind {
    /// The file blocks the migration. The value is the error's help text.
    Blocker(&'static str),
    Rewritten,
    /// Its rewritten copy has NULL or a truncated value where the file has more.
    InvalidValues,
    Excluded,
    Late,
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub(crate) kind: FindingKind,
    pub(crate) file: String,
    pub(crate) reason: String,
}

/// What the migration of one table did, or would do.
#[derive(Debug)]
pub struct Report {
    table: String,
    pub(crate) status: Status,
    /// Why the table was skipped or failed.
    reason: Option<String>,
    pub(super) partition_count: u64,
    file_count: u64,
    pub(super) row_count: u64,
    byte_count: u64,
    pub(super) findings: Vec<Finding>,
}

impl Report {
    pub(crate) fn new(table: &Table, status: Status) -> Self {
        Self {
            table: table.get_full_name(),
            status,
            reason: None,
            partition_count: 0,
            file_count: 0,
            row_count: 0,
            byte_count: 0,
            findings: Vec::new(),
        }
    }

    /// The report of a table whose migration `error` ended.
    pub(crate) fn from_error(table: &Table, status: Status, error: &Error) -> Self {
        Self {
            reason: Some(error.to_string()),
            ..Self::new(table, status)
        }
    }

    pub(super) fn count_file(&mut self, file: &DataFile, rows: u64) {
        self.file_count += 1;
        self.row_count += rows;
        self.byte_count += file.meta.size;
    }

    pub(super) fn reject_file(&mut self, file: impl Display, reason: String, help: &'static str) {
        self.status = Status::Rejected;
        self.findings.push(Finding {
            kind: FindingKind::Blocker(help),
            file: file.to_string(),
            reason,
        });
    }

    /// The error of a statement that migrates this one table, if it was rejected or files came
    /// late.
    pub(crate) fn ensure_success(&self) -> Result<()> {
        let table = &self.table;
        if let Some((obstacle, help)) = self.find_obstacle() {
            return Err(Error::unsupported(format!("cannot migrate {table} in place: {obstacle}"))
                .with_help(format!("{help}; nothing was changed, and a dry run of CALL system.migrate lists every obstacle")));
        }
        match self.summarize_findings(FindingKind::Late) {
            Some(late) => Err(Error::invalid(format!("{table} is an Iceberg table now, but may lack the rows of {late}"))
                .with_help("stop the other writer, CALL system.undo_migration(schema, table), and migrate again")),
            None => Ok(()),
        }
    }

    /// The first file that stops the migration with the reason, and the help for it.
    pub(super) fn find_obstacle(&self) -> Option<(String, &str)> {
        self.findings
            .iter()
            .find_map(|finding| match &finding.kind {
                FindingKind::Blocker(help) => {
                    Some((format!("{}: {}", finding.file, finding.reason), &**help))
                }
                _ => None,
            })
    }

    /// Returns the warnings for a statement that has no result rows.
    pub fn get_warnings(&self) -> Vec<String> {
        let kinds = [
            (FindingKind::Rewritten, "rewrote"),
            (FindingKind::InvalidValues, "found invalid values in"),
            (FindingKind::Excluded, "left out"),
        ];
        let warning = |(treatment, verb)| {
            Some(format!(
                "the migration of {} {verb} {}",
                self.table,
                self.summarize_findings(treatment)?
            ))
        };
        kinds.into_iter().filter_map(warning).collect()
    }

    /// Formats the number of files with findings of kind `treatment`, and the first few findings.
    fn summarize_findings(&self, treatment: FindingKind) -> Option<String> {
        let findings: Vec<_> = self
            .findings
            .iter()
            .filter(|finding| finding.kind == treatment)
            .collect();
        let named = findings
            .iter()
            .take(5)
            .map(|finding| format!("\n  {}: {}", finding.file, finding.reason));
        let file_count = findings.chunk_by(|a, b| a.file == b.file).count();
        let plural = if file_count == 1 { "" } else { "s" };
        (!findings.is_empty())
            .then(|| format!("{file_count} file{plural}:{}", named.collect::<String>()))
    }
}

/// A row for each table, followed by one for each of its findings.
pub fn reports_to_batch(reports: &[Report]) -> Result<RecordBatch> {
    let rows = reports.iter().flat_map(|report| {
        let findings = report
            .findings
            .iter()
            .map(move |finding| (report, Some(finding)));
        std::iter::once((report, None)).chain(findings)
    });
    let rows: Vec<_> = rows.collect();
    let texts = |name, of: for<'a> fn(&'a Report, Option<&'a Finding>) -> Option<&'a str>| {
        build_column(
            name,
            &HiveType::String,
            rows.iter()
                .map(|&(report, finding)| to_string_value(of(report, finding)?)),
        )
    };
    let counts = |name, of: fn(&Report) -> u64| {
        let is_counted =
            |report: &Report, finding: Option<_>| finding.is_none() && report.reason.is_none();
        let counts = rows.iter().map(|&(report, finding)| {
            to_integer_value(of(report) as i64).filter(|_| is_counted(report, finding))
        });
        build_column(name, &HiveType::BigInt, counts)
    };
    build_batch(vec![
        texts("table_name", |report, _| Some(&report.table))?,
        texts("status", |report, finding| {
            Some(format_status(
                report.status,
                finding.map(|finding| finding.kind),
            ))
        })?,
        counts("partitions", |report| report.partition_count)?,
        counts("files", |report| report.file_count)?,
        counts("rows", |report| report.row_count)?,
        counts("bytes", |report| report.byte_count)?,
        texts("file", |_, finding| Some(&finding?.file))?,
        texts("reason", |report, finding| {
            finding
                .map(|finding| finding.reason.as_str())
                .or(report.reason.as_deref())
        })?,
    ])
}

fn format_status(status: Status, treatment: Option<FindingKind>) -> &'static str {
    match (treatment, status) {
        (Some(FindingKind::Blocker(_)), _) => "obstacle",
        (Some(FindingKind::Rewritten), _) => "rewritten",
        (Some(FindingKind::InvalidValues), _) => "invalid values",
        (Some(FindingKind::Excluded), _) => "left out",
        (Some(FindingKind::Late), _) => "late",
        (None, Status::Ready) => "ready",
        (None, Status::Migrated) => "migrated",
        (None, Status::Rejected) => "refused",
        (None, Status::Skipped) => "skipped",
        (None, Status::Failed) => "failed",
    }
}
