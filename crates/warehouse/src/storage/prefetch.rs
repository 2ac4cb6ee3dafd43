//! Fetches the ranges of remote files before their readers ask for them.
//!
//! The readers of one [`Prefetcher`] run one after another, but are opened concurrently. Each
//! announces its reads, and the earliest reads are requested until they fill a window of bytes.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use datafusion_hive_formats::PlannedRead;
use datafusion_hive_model::Result;
use tokio::runtime::Handle;

use super::input::RequestTask;
use super::ranges::coalesce_ranges;
use super::{DataFile, lock_ignoring_poison};

/// The total cost of the reads that are requested ahead. The last of them may exceed it.
const WINDOW_SIZE: u64 = 48 << 20;
/// A request costs its size, or at least this, which limits the number of connections.
const MIN_REQUEST_COST: u64 = 1 << 20;

/// The queue of the reads that one thread of a scan will make.
#[derive(Clone, Default)]
pub struct Prefetcher(Arc<Mutex<PrefetchQueue>>);

#[derive(Default)]
struct PrefetchQueue {
    /// By reader id. A reader that has not announced its reads has `None`, and delays later readers.
    readers: BTreeMap<u64, Option<VecDeque<QueuedRead>>>,
    next_reader_id: u64,
    /// The number of conditional reads that were made, minus the number that were skipped.
    conditional_balance: i64,
}

struct QueuedRead {
    file: Arc<DataFile>,
    runtime: Handle,
    planned: PlannedRead,
    cost: u64,
    request: Option<RequestTask<Vec<Bytes>>>,
}

/// The position of one reader in the queue. Dropping it cancels the reader's requests.
pub struct PrefetchSlot {
    prefetcher: Prefetcher,
    reader_id: u64,
}

impl Prefetcher {
    /// Adds a reader that runs after those that were added before.
    pub fn add_reader(&self) -> PrefetchSlot {
        let mut queue = lock_ignoring_poison(&self.0);
        let reader_id = queue.next_reader_id;
        queue.next_reader_id += 1;
        queue.readers.insert(reader_id, None);
        PrefetchSlot {
            prefetcher: self.clone(),
            reader_id,
        }
    }
}

impl PrefetchQueue {
    fn start_requests(&mut self) {
        let balance = self.conditional_balance;
        // Until a conditional read is made or skipped, only those of one small request are tried.
        let is_expected = |read: &&mut QueuedRead| {
            !read.planned.is_conditional
                || read.request.is_some()
                || balance >= i64::from(read.cost > MIN_REQUEST_COST)
        };
        let reads = self
            .readers
            .values_mut()
            .map_while(Option::as_mut)
            .flatten();
        let mut total_cost = 0;
        for read in reads.filter(is_expected) {
            if total_cost >= WINDOW_SIZE {
                break;
            }
            total_cost += read.cost;
            read.request.get_or_insert_with(|| {
                let (file, ranges) = (Arc::clone(&read.file), read.planned.ranges.clone());
                RequestTask::spawn(
                    &read.runtime,
                    async move { file.read_ranges(&ranges).await },
                )
            });
        }
    }
}

impl PrefetchSlot {
    fn update_queue<T>(&self, update: impl FnOnce(&mut PrefetchQueue) -> T) -> T {
        let mut queue = lock_ignoring_poison(&self.prefetcher.0);
        let result = update(&mut queue);
        queue.start_requests();
        result
    }

    pub(super) fn set_reads(
        &self,
        file: &Arc<DataFile>,
        runtime: &Handle,
        reads: Vec<PlannedRead>,
    ) {
        let get_cost =
            |range: &Range<u64>| range.end.saturating_sub(range.start).max(MIN_REQUEST_COST);
        let reads = reads.into_iter().filter(|read| !read.ranges.is_empty());
        let reads = reads.map(|planned| QueuedRead {
            file: Arc::clone(file),
            runtime: runtime.clone(),
            cost: coalesce_ranges(&planned.ranges).iter().map(get_cost).sum(),
            planned,
            request: None,
        });
        let reads = reads.collect();
        self.update_queue(|queue| queue.readers.insert(self.reader_id, Some(reads)));
    }

    /// Removes the read of `ranges` and the reads before it, which were skipped. Returns its result
    /// if it was requested. It blocks until then.
    pub(super) fn take_read(&self, ranges: &[Range<u64>]) -> Option<Result<Vec<Bytes>>> {
        let read = self.update_queue(|queue| {
            let reads = queue.readers.get_mut(&self.reader_id)?.as_mut()?;
            let index = reads.iter().position(|it| it.planned.ranges == ranges)?;
            queue.conditional_balance -= count_conditional(reads.drain(..index));
            let read = reads.pop_front()?;
            queue.conditional_balance += i64::from(read.planned.is_conditional);
            Some(read)
        })?;
        Some(read.request?.wait(&read.runtime))
    }
}

fn count_conditional(reads: impl Iterator<Item = QueuedRead>) -> i64 {
    reads.map(|it| i64::from(it.planned.is_conditional)).sum()
}

impl Drop for PrefetchSlot {
    fn drop(&mut self) {
        self.update_queue(|queue| {
            let skipped = queue.readers.remove(&self.reader_id).flatten();
            queue.conditional_balance -= count_conditional(skipped.into_iter().flatten());
        });
    }
}

#[cfg(test)]
mod tests {
    use object_store::ObjectMeta;
    use object_store::memory::InMemory;
    use tokio::runtime::Runtime;

    use super::*;
    use crate::Location;

    const MB: u64 = 1 << 20;

    fn create_ranges(index: u64, size: u64) -> Vec<Range<u64>> {
        std::iter::once(index * size..(index + 1) * size).collect()
    }

    /// Announces adjacent reads of `size` bytes. `kinds` has `?` for a conditional one, else `!`.
    fn announce_reads(slot: &PrefetchSlot, runtime: &Runtime, size: u64, kinds: &str) {
        let file = DataFile {
            location: Location::parse("s3://lake/absent").unwrap(),
            store: Arc::new(InMemory::new()),
            meta: ObjectMeta {
                location: "absent".into(),
                last_modified: Default::default(),
                size: u64::MAX,
                e_tag: None,
                version: None,
            },
        };
        let reads = (0..).zip(kinds.chars()).map(|(index, kind)| PlannedRead {
            ranges: create_ranges(index, size),
            is_conditional: kind == '?',
        });
        slot.set_reads(&Arc::new(file), runtime.handle(), reads.collect());
    }

    /// Returns `+` for each queued read that is requested, and `-` for each other.
    fn format_requests(prefetcher: &Prefetcher) -> String {
        let queue = prefetcher.0.lock().unwrap();
        let reads = queue.readers.values().flatten().flatten();
        String::from_iter(reads.map(|it| if it.request.is_some() { '+' } else { '-' }))
    }

    #[test]
    fn reads_are_requested_in_reader_order_up_to_the_window_size() {
        let (runtime, prefetcher) = (Runtime::new().unwrap(), Prefetcher::default());
        let (first, second) = (prefetcher.add_reader(), prefetcher.add_reader());
        announce_reads(&second, &runtime, 20 * MB, "!!!!");
        assert_eq!(format_requests(&prefetcher), "----");
        announce_reads(&first, &runtime, 20 * MB, "!!");
        assert_eq!(format_requests(&prefetcher), "+++---");
        assert!(first.take_read(&create_ranges(0, MB)).is_none());
        assert!(
            first
                .take_read(&create_ranges(0, 20 * MB))
                .unwrap()
                .is_err()
        );
        assert_eq!(format_requests(&prefetcher), "+++--");
        drop(first);
        assert_eq!(format_requests(&prefetcher), "+++-");
    }

    #[test]
    fn conditional_reads_are_requested_while_most_are_made() {
        let (runtime, prefetcher) = (Runtime::new().unwrap(), Prefetcher::default());
        let slot = prefetcher.add_reader();
        announce_reads(&slot, &runtime, 2 * MB, "!?!?!?!?");
        assert_eq!(format_requests(&prefetcher), "+-+-+-+-");
        slot.take_read(&create_ranges(3, 2 * MB));
        assert_eq!(format_requests(&prefetcher), "+-+-");
        slot.take_read(&create_ranges(5, 2 * MB));
        assert_eq!(format_requests(&prefetcher), "++");
    }
}
