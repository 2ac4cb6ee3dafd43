//! The interactive prompt, on a pseudoterminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::fixture::Shell;

const TIMEOUT: Duration = Duration::from_secs(60);

struct Terminal {
    child: Child,
    input: File,
    output: Receiver<u8>,
}

impl Terminal {
    fn start(shell: &Shell) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let open_slave = || pty.slave.try_clone().unwrap();
        let mut command = shell.create_command();
        command
            .stdin(open_slave())
            .stdout(open_slave())
            .stderr(open_slave());
        let child = command.env("TERM", "xterm").spawn().unwrap();
        let (input, (sender, output)) = (File::from(pty.master), channel());
        let reader = std::io::BufReader::new(input.try_clone().unwrap());
        std::thread::spawn(move || {
            reader
                .bytes()
                .map_while(Result::ok)
                .try_for_each(|byte| sender.send(byte))
        });
        let terminal = Self {
            child,
            input,
            output,
        };
        terminal.read_until("> ");
        terminal
    }

    #[track_caller]
    fn read_until(&self, expected: &str) -> String {
        let mut bytes = Vec::new();
        while !bytes.ends_with(expected.as_bytes()) {
            match self.output.recv_timeout(TIMEOUT) {
                Ok(byte) => bytes.push(byte),
                Err(error) => panic!(
                    "no {expected:?} in {:?}: {error}",
                    String::from_utf8_lossy(&bytes)
                ),
            }
        }
        String::from_utf8_lossy(&bytes).into()
    }

    fn send_line(&mut self, line: &str) {
        write!(self.input, "{line}\r").unwrap();
    }

    /// Sends `line`, and returns the output up to the first prompt after `expected`.
    #[track_caller]
    fn run_line(&mut self, line: &str, expected: &str) -> String {
        self.send_line(line);
        self.read_until(expected) + &self.read_until("> ")
    }

    fn interrupt(&self) {
        let status = Command::new("bash")
            .args(["-c", &format!("kill -INT {}", self.child.id())])
            .status();
        assert!(status.unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn ctrl_c_cancels_a_statement_during_planning_or_execution() {
    let shell = Shell::new();
    let mut terminal = Terminal::start(&shell);
    for sql in [
        "SELECT sum(value) FROM range(1000000000000000);",
        // Constant folding evaluates this in the optimizer, which never awaits.
        "CREATE TABLE t AS SELECT levenshtein(repeat('a', 900000), repeat('b', 900000)) AS n;",
    ] {
        terminal.send_line(sql);
        // The progress bar shows that the statement is running.
        terminal.read_until(" 1s");
        terminal.interrupt();
        terminal.read_until("error: interrupted");
        terminal.read_until("> ");
        terminal.run_line("SHOW TABLES;", "0 rows");
    }
    terminal.send_line("\\q");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn the_prompt_continues_after_a_function_panics() {
    let shell = Shell::new();
    let mut terminal = Terminal::start(&shell);
    // DataFusion 55's own `rpad` panics on this.
    let output = terminal.run_line(
        "SELECT rpad(column1, column2, 'x') FROM (VALUES ('abc', -1));",
        "\n",
    );
    assert!(!output.contains("panicked"), "{output}");
    terminal.run_line("SELECT 40 + 2 AS n;", "| 42 |");
}

#[test]
fn secrets_are_not_written_to_the_history_file() {
    let shell = Shell::new();
    let mut terminal = Terminal::start(&shell);
    terminal.run_line("SELECT 1;", "1 row");
    terminal.run_line(
        "CREATE TABLE t (n int) TBLPROPERTIES ('password' = 'hunter2');",
        "Done",
    );
    terminal.run_line(" SELECT 'hunter3';", "1 row");
    terminal.run_line("SELECT 2;", "1 row");
    let history = std::fs::read_to_string(shell.path(".dfhive_history")).unwrap();
    assert_eq!(history, "#V2\nSELECT 1;\nSELECT 2;\n");
}

#[test]
fn every_text_format_is_escaped_on_a_terminal() {
    let shell = Shell::new();
    let mut terminal = Terminal::start(&shell);
    for format in ["csv", "tsv", "json", "nd-json", "table"] {
        terminal.run_line(&format!("\\pset format {format}"), "\n");
        let output = terminal.run_line("SELECT chr(27) || chr(155) AS a;", "1 row");
        assert!(output.contains(r"\u001b\u009b"), "{format}: {output}");
    }
    terminal.run_line("\\pset format arrow", "binary format");
}
