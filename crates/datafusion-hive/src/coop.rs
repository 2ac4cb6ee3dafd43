//! Cooperative yielding, which keeps every core busy while a task does long CPU-bound work.
//!
//! Tokio puts a woken task in the LIFO slot of the waker's worker thread. It runs only when the
//! waker yields, and idle workers cannot steal it. A task that decodes a local file never yields.

use std::task::Poll;

use futures::{Stream, StreamExt};

/// Wraps `items` to yield after each item, so that an idle worker can steal this task or one that
/// it woke.
pub(crate) fn yield_after_each_item<S: Stream + Unpin>(
    mut items: S,
) -> impl Stream<Item = S::Item> + Unpin {
    let mut should_yield = false;
    futures::stream::poll_fn(move |context| {
        if std::mem::take(&mut should_yield) {
            // Unlike `yield_now`, this puts the task in the run queue, from which other workers can
            // steal it immediately.
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let item = items.poll_next_unpin(context);
        should_yield = matches!(item, Poll::Ready(Some(_)));
        item
    })
}
