//! The progress bar of a long statement, on standard error if that is a terminal.

use std::io::IsTerminal;
use std::sync::{Arc, LazyLock, mpsc};
use std::time::{Duration, Instant};

use datafusion_hive::Progress;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

const START_DELAY: Duration = Duration::from_millis(700);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

static DISPLAY: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Shows a bar until it is dropped.
pub(crate) struct Bar {
    stop: mpsc::Sender<()>,
    thread: Option<std::thread::JoinHandle<()>>,
}

impl Bar {
    pub(crate) fn start(progress: &Arc<Progress>) -> Option<Self> {
        std::io::stderr().is_terminal().then(|| {
            progress.reset();
            let (progress, (stop, stopped)) = (Arc::clone(progress), mpsc::channel());
            // A dedicated thread keeps the bar updating while the runtime is busy.
            let thread = Some(std::thread::spawn(move || draw_bar(&progress, &stopped)));
            Self { stop, thread }
        })
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(std::thread::JoinHandle::join);
    }
}

fn draw_bar(progress: &Progress, stopped: &mpsc::Receiver<()>) {
    let started = Instant::now();
    if stopped.recv_timeout(START_DELAY).is_ok() {
        return;
    }
    let bar = DISPLAY.add(ProgressBar::no_length().with_elapsed(started.elapsed()));
    while stopped.recv_timeout(REFRESH_INTERVAL).is_err() {
        let (done, total) = progress.bytes();
        let template = match total {
            0 => "{spinner} {elapsed}",
            _ => "{spinner} {elapsed} {bar:30} {bytes} of {total_bytes}",
        };
        bar.set_style(
            ProgressStyle::with_template(template)
                .unwrap_or_else(|_| ProgressStyle::default_spinner()),
        );
        bar.update(|state| {
            state.set_len(total);
            state.set_pos(done);
        });
    }
    bar.finish_and_clear();
    DISPLAY.remove(&bar);
}

/// Hides the progress bar while `print` runs.
pub(crate) fn suspend_bar<T>(print: impl FnOnce() -> T) -> T {
    DISPLAY.suspend(print)
}
