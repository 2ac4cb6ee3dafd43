//! Writes to standard output and standard error. All of the shell's output passes through here.
//!
//! A closed pipe is not an error: the output is discarded and the script continues. Control
//! characters in data are escaped, because a terminal would execute them.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;

use crate::progress::suspend_bar;

/// Whether `character` can change a terminal's state or reorder the text around it.
pub(crate) fn needs_escape(character: char) -> bool {
    let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    is_bidi_control || character.is_control() && !matches!(character, '\n' | '\t')
}

/// Replaces control characters with escapes such as `\u001b`, which are also valid in JSON strings.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Writes `bytes` to standard output: unchanged to a file or pipe, escaped to a terminal.
/// Returns `Break` if the reader has closed the pipe.
pub(crate) fn write_stdout(bytes: &[u8]) -> io::Result<ControlFlow<()>> {
    let mut stdout = io::stdout();
    let is_terminal = stdout.is_terminal();
    let mut write = |bytes: &[u8]| stdout.write_all(bytes).and_then(|()| stdout.flush());
    let result = if is_terminal {
        suspend_bar(|| write(escape_controls(&String::from_utf8_lossy(bytes)).as_bytes()))
    } else {
        write(bytes)
    };
    match result {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(io::Error::new(
            error.kind(),
            format!("cannot write to standard output: {error}"),
        )),
    }
}

/// Prints a line to standard output.
pub(crate) fn print_line(text: impl Display) -> io::Result<()> {
    write_stdout(format!("{text}\n").as_bytes()).map(drop)
}

/// Prints a line to standard error. A write error is ignored, since it cannot be reported.
pub(crate) fn print_diagnostic(text: impl Display) {
    let line = format!("{text}\n");
    let _ = suspend_bar(|| io::stderr().write_all(escape_controls(&line).as_bytes()));
}
