//! Finds the next byte of a small set, 16 bytes at a time.
//!
//! Fields are short, so this is inlined and avoids the per-call setup cost of `memchr`.

const LANES: usize = 16;

/// The bytes inside, or outside, `N` ranges.
#[derive(Clone, Debug)]
pub(crate) struct ByteSet<const N: usize> {
    /// Each range's first byte and the distance to its last, repeated for every lane.
    ranges: [[[u8; LANES]; 2]; N],
    is_inverted: bool,
}

impl<const N: usize> ByteSet<N> {
    /// The bytes in any of the inclusive `ranges`.
    pub(crate) const fn new(ranges: [(u8, u8); N]) -> Self {
        let mut lanes = [[[0; LANES]; 2]; N];
        let mut index = 0;
        while index < N {
            let (first, last) = ranges[index];
            lanes[index] = [[first; LANES], [last - first; LANES]];
            index += 1;
        }
        Self {
            ranges: lanes,
            is_inverted: false,
        }
    }

    pub(crate) fn from_bytes(bytes: [u8; N]) -> Self {
        Self::new(bytes.map(|byte| (byte, byte)))
    }

    pub(crate) const fn inverted(mut self) -> Self {
        self.is_inverted = !self.is_inverted;
        self
    }

    /// The first position from `start` that holds a byte of the set, or else `end`.
    #[inline(always)]
    pub(crate) fn find(&self, data: &[u8], mut start: usize, end: usize) -> usize {
        while let Some(block) = data.get(start..).and_then(<[u8]>::first_chunk) {
            let marks = self.compute_match_mask(block);
            if marks != 0 || start + LANES >= end {
                return end.min(start + marks.trailing_zeros() as usize);
            }
            start += LANES;
        }
        self.find_scalar(data, start, end)
    }

    #[cold]
    fn find_scalar(&self, data: &[u8], start: usize, end: usize) -> usize {
        (start..end)
            .find(|&position| self.contains(data[position]))
            .unwrap_or(end)
    }

    #[inline(always)]
    fn contains(&self, byte: u8) -> bool {
        let inside = |[first, span]: &[[u8; LANES]; 2]| byte.wrapping_sub(first[0]) <= span[0];
        self.ranges
            .iter()
            .fold(false, |any, range| any | inside(range))
            != self.is_inverted
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn compute_match_mask(&self, block: &[u8; LANES]) -> u16 {
        use std::arch::x86_64::{
            _mm_cmpeq_epi8, _mm_loadu_si128, _mm_min_epu8, _mm_movemask_epi8, _mm_or_si128,
            _mm_setzero_si128, _mm_sub_epi8,
        };
        // SAFETY: every x86-64 processor has SSE2, and each load reads one array of 16 bytes.
        let marks = unsafe {
            let load = |lanes: &[u8; LANES]| _mm_loadu_si128(lanes.as_ptr().cast());
            let mut found = _mm_setzero_si128();
            for [first, span] in &self.ranges {
                let distance = _mm_sub_epi8(load(block), load(first));
                let inside = _mm_cmpeq_epi8(_mm_min_epu8(distance, load(span)), distance);
                found = _mm_or_si128(found, inside);
            }
            _mm_movemask_epi8(found) as u16
        };
        if self.is_inverted { !marks } else { marks }
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline(always)]
    fn compute_match_mask(&self, block: &[u8; LANES]) -> u16 {
        let first = block.iter().position(|&byte| self.contains(byte));
        first.map_or(0, |lane| 1 << lane)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn simd_search_matches_scalar_search(
            data in prop::collection::vec(any::<u8>(), 0..80),
            bounds in any::<[prop::sample::Index; 2]>(),
            [a, b, c] in any::<[u8; 3]>(),
        ) {
            let mut bounds = bounds.map(|split_point| split_point.index(data.len() + 1));
            bounds.sort_unstable();
            let [start, end] = bounds;
            let set = ByteSet::new([(a.min(b), a.max(b)), (c, c)]);
            for set in [set.clone(), set.inverted()] {
                prop_assert_eq!(set.find(&data, start, end), set.find_scalar(&data, start, end));
            }
        }
    }
}
