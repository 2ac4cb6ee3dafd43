//! Prints the warnings that the library and the cluster servers log.

use log::{Level, LevelFilter, Log, Metadata, Record};

use crate::console::print_diagnostic;

struct WarningLogger;

pub(crate) fn install_logger() {
    if log::set_logger(&WarningLogger).is_ok() {
        log::set_max_level(LevelFilter::Warn);
    }
}

impl Log for WarningLogger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let sources = ["datafusion_hive", "ballista_scheduler", "ballista_executor"];
        metadata.level() <= Level::Warn
            && sources
                .iter()
                .any(|source| metadata.target().starts_with(source))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            print_diagnostic(format_args!("warning: {}", record.args()));
        }
    }

    fn flush(&self) {}
}
