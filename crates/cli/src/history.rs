//! The prompt's history file, which omits entries that may contain a secret.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use rustyline::history::{FileHistory, History};

/// A false match only omits an entry from the file, so the pattern is deliberately broad.
const SECRET_PATTERN: &str = r#"(?ix)
      secret | passw | passphrase | pwd | token | credential | authorization | connection.?string
    | (access | account | api | encryption | private | sas | shared) .? key
    | ['"] [\w.:-]* [._-] key ([.:_-] [\w.:-]*)? ['"]   # a quoted property name, as in 'sse.key'
    | [?&] [\w-]* sig (nature)? =                       # a signed URL
    | :// [^/\s]* : \S* @                               # a URL with a password
    | (en | de) crypt \s* \(
"#;

pub(crate) struct HistoryFile {
    pub(crate) path: PathBuf,
    /// Separate from the editor's history, which keeps every entry for the current session.
    entries: FileHistory,
}

impl HistoryFile {
    pub(crate) fn new() -> Self {
        Self {
            path: std::env::home_dir()
                .unwrap_or_default()
                .join(".dfhive_history"),
            entries: FileHistory::new(),
        }
    }

    /// Appends `input`, unless it starts with a space or may contain a secret.
    pub(crate) fn append_entry(&mut self, input: &str) -> rustyline::Result<()> {
        if input.starts_with(' ') || may_contain_secret(input) {
            return Ok(());
        }
        self.entries.add(input.trim())?;
        self.entries.append(&self.path)
    }
}

fn may_contain_secret(input: &str) -> bool {
    static PATTERN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(SECRET_PATTERN).ok());
    PATTERN
        .as_ref()
        .is_none_or(|pattern| pattern.is_match(input))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_with_credentials_are_detected() {
        for sql in [
            "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION 's3://b' OPTIONS ('aws.secret_access_key' 'x');",
            "ALTER TABLE t SET TBLPROPERTIES ('hive.sql.dbcp.PASSWORD' = 'x');",
            "SET fs.s3a.access.key=x;",
            "SET fs.azure.account.key.lake.dfs.core.windows.net=x;",
            "COPY t TO 'x' OPTIONS ('format.crypto.file_encryption.footer_key_as_hex' '30');",
            "SELECT * FROM 'https://a.example/x.csv?sv=1&sig=x';",
            "SELECT * FROM 'https://ann:x@a.example/x.csv';",
            "SELECT aes_decrypt(body, 'x') FROM t;",
        ] {
            assert!(may_contain_secret(sql), "{sql}");
        }
    }

    #[test]
    fn ordinary_statements_are_not_detected() {
        for sql in [
            "SELECT key, customer_key FROM t WHERE o_orderkey = 1;",
            "CREATE TABLE t (n int) LOCATION 'abfss://data@lake.example/t';",
            "SELECT * FROM 'hdfs://namenode:8020/t/x.parquet';",
        ] {
            assert!(!may_contain_secret(sql), "{sql}");
        }
    }
}
