//! The interactive prompt.

use std::borrow::Cow;

use datafusion::error::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use datafusion_cli::helper::CliHelper;
use datafusion_hive::{Dialect, split_statements};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Editor, Helper};

use crate::console::print_diagnostic;
use crate::error::{catch_panic, create_error, report_error};
use crate::history::HistoryFile;
use crate::shell::Shell;

pub(crate) async fn run_prompt(shell: &mut Shell, color: bool) -> Result<()> {
    let to_error = |error: ReadlineError| DataFusionError::External(error.into());
    let mut editor = Editor::new().map_err(to_error)?;
    let mut history = HistoryFile::new();
    // The prompt also works without a history file.
    let _ = editor.load_history(&history.path);
    shell.is_interactive = true;
    if !shell.quiet {
        print_diagnostic(format_args!(
            "dfhive {}. End statements with a semicolon. \\? for help, \\q to quit.",
            env!("CARGO_PKG_VERSION")
        ));
    }
    loop {
        editor.set_helper(Some(SqlHelper {
            cli_helper: CliHelper::new(&Default::default(), color),
            dialect: shell.dialect(),
            session: shell.session.clone(),
        }));
        let input = match editor.readline("> ") {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(to_error(error)),
        };
        let _ = editor.add_history_entry(input.trim());
        let _ = history.append_entry(&input);
        let result = tokio::select! {
            biased;
            _ = tokio::signal::ctrl_c() => Err(create_error("interrupted")),
            result = catch_panic(run_input(shell, input.trim())) => result,
        };
        match result {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err(error) => report_error(&error),
        }
    }
}

async fn run_input(shell: &mut Shell, input: &str) -> Result<bool> {
    match input.strip_prefix('\\') {
        Some(command) => shell.run_command(command.trim_end_matches(';')).await,
        None => shell.run_script(input).await.map(|()| true),
    }
}

/// datafusion-cli's highlighting and completion of paths, without its validator, which rejects our DDL.
struct SqlHelper {
    cli_helper: CliHelper,
    dialect: Dialect,
    session: SessionContext,
}

impl Helper for SqlHelper {}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let input = context.input().trim();
        let ready = input.starts_with('\\') || !split_statements(input, self.dialect).unfinished;
        Ok(if ready {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, line: &'l str, position: usize) -> Cow<'l, str> {
        self.cli_helper.highlight(line, position)
    }

    fn highlight_char(&self, line: &str, position: usize, kind: CmdKind) -> bool {
        self.cli_helper.highlight_char(line, position, kind)
    }
}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        context: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let paths = self.cli_helper.complete(line, position, context)?;
        if !paths.1.is_empty() {
            return Ok(paths);
        }
        let names = crate::complete::complete_name(&self.session, line, position);
        let runtime = tokio::runtime::Handle::current();
        let (start, names) = tokio::task::block_in_place(|| runtime.block_on(names));
        let pair = |name: String| Pair {
            display: name.clone(),
            replacement: name,
        };
        Ok((start, names.into_iter().map(pair).collect()))
    }
}
