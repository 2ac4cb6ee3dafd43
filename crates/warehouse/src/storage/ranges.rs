//! Fetches several ranges of a remote file in concurrent requests.

use std::ops::Range;

use bytes::Bytes;
use datafusion_hive_formats::check_range;
use datafusion_hive_model::Result;
use futures::{StreamExt, TryStreamExt, stream};

use super::{CONCURRENCY, DataFile};

/// Fetching this many unused bytes takes less time than another request.
const MAX_GAP_SIZE: u64 = 256 << 10;
/// Ranges are not merged beyond this size, since a connection has a small part of the bandwidth.
const MAX_MERGED_SIZE: u64 = 8 << 20;

/// Returns ascending, disjoint ranges, one of which contains each of `ranges`.
pub(super) fn coalesce_ranges(ranges: &[Range<u64>]) -> Vec<Range<u64>> {
    let mut merged = ranges.to_vec();
    merged.sort_by_key(|range| range.start);
    merged.dedup_by(|next, previous| {
        let is_merged = next.start < previous.end
            || next.start - previous.end <= MAX_GAP_SIZE
                && next.end.saturating_sub(previous.start) <= MAX_MERGED_SIZE;
        if is_merged {
            previous.end = previous.end.max(next.end);
        }
        is_merged
    });
    merged
}

impl DataFile {
    pub(super) async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        (ranges.iter()).try_for_each(|range| check_range(range, self.meta.size).map(drop))?;
        let merged = coalesce_ranges(ranges);
        let requests = stream::iter(merged.clone()).map(|range| self.read_range(range));
        let buffers: Vec<_> = requests.buffered(CONCURRENCY).try_collect().await?;
        let slice_buffer = |range: &Range<u64>| {
            let index = merged.partition_point(|it| it.end < range.end);
            let start = merged[index].start;
            buffers[index].slice((range.start - start) as usize..(range.end - start) as usize)
        };
        Ok(ranges.iter().map(slice_buffer).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1 << 20;

    #[test]
    fn near_ranges_merge_up_to_the_size_limit() {
        let ranges = [9..12, 0..4, MB..6 * MB, 6 * MB..10 * MB, 7 * MB..20 * MB];
        assert_eq!(
            coalesce_ranges(&ranges),
            [0..12, MB..6 * MB, 6 * MB..20 * MB]
        );
    }
}
