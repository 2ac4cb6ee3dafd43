//! ORC's bloom filters, one for each row group, hashed as `org.apache.orc.util.BloomFilter` does.

use std::f64::consts::LN_2;

use super::proto::BloomFilter;

/// More hash functions than any false-positive rate requires.
const MAX_HASH_FUNCTIONS: u32 = 128;

/// A filter that holds `hashes` and gives false positives at about the rate `fpp`.
pub(super) fn build_filter(hashes: &[u64], fpp: f64) -> BloomFilter {
    let bits_each = -fpp.ln() / (LN_2 * LN_2);
    let bits = ((hashes.len() as f64 * bits_each) as usize / 64 + 1) * 64;
    let functions = ((bits_each * LN_2).round() as u32).clamp(1, MAX_HASH_FUNCTIONS);
    let mut bitset = vec![0u8; bits / 8];
    for bit in hashes
        .iter()
        .flat_map(|&hash| compute_bit_positions(hash, functions, bits))
    {
        bitset[bit / 8] |= 1 << (bit % 8);
    }
    BloomFilter {
        num_hash_functions: Some(functions),
        bitset: Vec::new(),
        utf8bitset: Some(bitset),
    }
}

/// False only if no value with this hash was added to `filter`.
pub(super) fn may_contain(filter: &BloomFilter, hash: u64) -> bool {
    let (functions, bytes) = (filter.num_hash_functions(), filter.utf8bitset());
    let words = match bytes.len() {
        0 => filter.bitset.len(),
        length => length / 8,
    };
    let is_set = |bit: usize| match bytes.get(bit / 8) {
        Some(byte) => byte >> (bit % 8) & 1 == 1,
        None => filter.bitset[bit / 64] >> (bit % 64) & 1 == 1,
    };
    words == 0
        || functions > MAX_HASH_FUNCTIONS
        || compute_bit_positions(hash, functions, words * 64).all(is_set)
}

fn compute_bit_positions(hash: u64, functions: u32, bits: usize) -> impl Iterator<Item = usize> {
    let (first, step) = (hash as i32, (hash >> 32) as i32);
    (1..=functions as i32).map(move |round| {
        let combined = first.wrapping_add(round.wrapping_mul(step));
        combined.max(!combined) as usize % bits
    })
}

/// Thomas Wang's integer hash, with Java's sign-extending shifts.
pub(super) fn hash_integer(value: i64) -> u64 {
    let mut key = (!value).wrapping_add(value << 21);
    for (shift, factor) in [(24, 265), (14, 21), (28, (1 << 31) + 1)] {
        key = (key ^ key >> shift).wrapping_mul(factor);
    }
    key as u64
}

/// Hive's 64-bit Murmur3, which is one lane of the 128-bit algorithm and matches neither half of it.
pub(super) fn hash_bytes(bytes: &[u8]) -> u64 {
    const SEED: u64 = 104_729;
    let scramble = |word: u64| {
        let word = word.wrapping_mul(0x87c3_7b91_1142_53d5).rotate_left(31);
        word.wrapping_mul(0x4cf5_ad43_2745_937f)
    };
    let (words, rest) = bytes.as_chunks();
    let mut hash = words.iter().fold(SEED, |hash, &word| {
        let hash = (hash ^ scramble(u64::from_le_bytes(word))).rotate_left(27);
        hash.wrapping_mul(5).wrapping_add(0x52dc_e729)
    });
    hash ^= scramble(
        rest.iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    );
    hash ^= bytes.len() as u64;
    for factor in [0xff51_afd7_ed55_8ccd, 0xc4ce_b9fe_1a85_ec53] {
        hash = (hash ^ hash >> 33).wrapping_mul(factor);
    }
    hash ^ hash >> 33
}
