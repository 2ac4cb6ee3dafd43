//! Writes on a real file system with varying free space, which also holds the metastore.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::fixture::{Shell, get_iteration_count, get_stderr};
use crate::processes::{CREATE, format_insert, query_statement_ids};

const PAGE_BYTES: u64 = 4096;

/// A small file system that lasts as long as the process in whose namespace it is mounted.
struct Disk {
    namespace_process: Child,
    root: PathBuf,
}

impl Disk {
    fn mount() -> Self {
        let script = "mount -t tmpfs -o size=8m small /mnt && echo mounted && read _";
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script]);
        let mut namespace_process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let first_line = BufReader::new(namespace_process.stdout.take().unwrap())
            .lines()
            .next();
        assert_eq!(first_line.unwrap().unwrap(), "mounted");
        let root = format!("/proc/{}/root/mnt", namespace_process.id()).into();
        Self {
            namespace_process,
            root,
        }
    }

    fn fill_except(&self, pages: u64) {
        let mut filler = std::fs::File::create(self.root.join("filler")).unwrap();
        while filler.write_all(&[1; PAGE_BYTES as usize]).is_ok() {}
        filler
            .set_len(filler.metadata().unwrap().len() - pages * PAGE_BYTES)
            .unwrap();
    }

    fn remove_filler(&self) {
        std::fs::remove_file(self.root.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.namespace_process.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Linux's user namespaces"]
fn a_write_on_a_full_disk_leaves_the_old_rows_or_the_new() {
    for (table_type, verb) in [
        ("HIVE", "INTO"),
        ("HIVE", "OVERWRITE TABLE"),
        ("ICEBERG", "INTO"),
    ] {
        let disk = Disk::mount();
        let shell = Shell::new().with_namespace(disk.namespace_process.id());
        shell.write("hive.yaml", "warehouse: /mnt/warehouse");
        shell.query_rows(&CREATE.replace("WITH (", &format!("WITH (type = '{table_type}', ")));
        shell.query_rows(&format_insert(1000));
        let mut result_counts = [0, 0];
        for pages in (0..40).step_by(get_iteration_count(3, 1) as usize) {
            let mut expected = query_statement_ids(&shell).unwrap();
            let mut new = if verb == "INTO" {
                expected.clone()
            } else {
                [].into()
            };
            new.insert(pages);
            disk.fill_except(pages);
            let output = shell
                .create_sql_command(&format_insert(pages).replace("INTO", verb))
                .output()
                .unwrap();
            disk.remove_filler();
            let (found, message) = (query_statement_ids(&shell).unwrap(), get_stderr(&output));
            if output.status.success() || message.contains("unknown") && found == new {
                expected = new;
            }
            assert_eq!(
                found, expected,
                "{table_type} {verb} with {pages} pages: {message}"
            );
            assert!(matches!(output.status.code(), Some(0 | 1)), "{message}");
            result_counts[usize::from(output.status.success())] += 1;
        }
        assert!(
            result_counts[0] > 0 && result_counts[1] > 0,
            "{result_counts:?}"
        );
    }
}
