//! Compares the results with those of the `snap` crate.

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;

const MAX_SIZE: usize = 1 << 22;
const PREFIX: &[u8] = b"levels";

/// Has literals and copies of many lengths, copies that overlap their own output, and up to two corrupt bytes.
fn generate_block(word_count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<u8>> {
    let words = prop::collection::vec(prop::collection::vec(any::<u8>(), 1..80), 1..20);
    let changes = prop::collection::vec(any::<(Index, u8)>(), 0..3);
    let blocks =
        (words, word_count, any::<u64>(), changes).prop_map(|(words, count, seed, changes)| {
            let mut random = fastrand::Rng::with_seed(seed);
            let parts =
                (0..count).map(|_| words[random.usize(..words.len())].repeat(random.usize(1..4)));
            let mut block = snap::raw::Encoder::new()
                .compress_vec(&Vec::from_iter(parts).concat())
                .unwrap();
            for (index, byte) in changes {
                *index.get_mut(&mut block) = byte;
            }
            block
        });
    blocks.prop_filter("too large", |block| {
        snap::raw::decompress_len(block).is_ok_and(|size| size <= MAX_SIZE)
    })
}

fn decompress_with_snap(block: &[u8]) -> Option<Vec<u8>> {
    let bytes = snap::raw::Decoder::new().decompress_vec(block).ok()?;
    Some([PREFIX, &bytes].concat())
}

fn check_block(block: &[u8]) {
    let mut output = PREFIX.to_vec();
    let actual = decompress(block, &mut output, MAX_SIZE).map(|()| output);
    assert!(actual == decompress_with_snap(block));
}

proptest! {
    #[test]
    fn small_block_equals_that_of_the_snap_crate(block in generate_block(0..200)) {
        check_block(&block);
    }

    #[test]
    fn pair_equals_the_blocks_of_the_snap_crate(first in generate_block(0..200), second in generate_block(0..200)) {
        let mut outputs = [PREFIX.to_vec(), PREFIX.to_vec()];
        let actual = decompress_pair([&first, &second], &mut outputs, MAX_SIZE).map(|()| outputs.into());
        prop_assert_eq!(actual, decompress_with_snap(&first).zip(decompress_with_snap(&second)));
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn large_block_equals_that_of_the_snap_crate(block in generate_block(6000..12_000)) {
        check_block(&block);
    }
}

/// The format allows what the usual compressors never write.
#[test]
fn copies_may_cross_fragments() {
    const COPY_COUNT: usize = 60_000;
    let literal = Vec::from_iter((0..2 * FRAGMENT_SIZE + 1).map(|index| (index % 251) as u8));
    for copy in [&[0xfe, 0xf0, 0xff][..], &[0xff, 1, 0, 2, 0]] {
        let mut block = Vec::new();
        prost::encoding::encode_varint((literal.len() + 64 * COPY_COUNT) as u64, &mut block);
        block.push(63 << 2);
        block.extend((literal.len() as u32 - 1).to_le_bytes());
        block.extend(&literal);
        block.extend(copy.repeat(COPY_COUNT));
        assert!(decompress_with_snap(&block).is_some());
        check_block(&block);
    }
}
