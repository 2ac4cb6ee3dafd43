//! Masks with one bit for each byte of a block.

pub(super) const BLOCK_BYTES: usize = 64;

/// The bytes that follow an escape which is not itself escaped. `carry` passes that state to the
/// next block.
#[inline(always)]
pub(super) fn compute_escaped_mask(mut escapes: u64, carry: &mut u64) -> u64 {
    let mut protected = std::mem::take(carry);
    escapes &= !protected;
    while escapes != 0 {
        let bit = escapes.isolate_lowest_one();
        protected |= bit << 1;
        *carry = bit >> 63;
        escapes &= !(bit | bit << 1);
    }
    protected
}

/// For each byte, the positions of its set bits.
static BIT_POSITIONS: [[u32; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u32;
        }
        entry += 1;
    }
    table
};

/// Writes `base` plus the position of each set bit, and returns their number. Writing eight at a
/// time, and then overwriting the unused ones, avoids unpredictable branches.
#[inline(always)]
pub(super) fn write_positions(bits: u64, base: u32, out: &mut [u32]) -> usize {
    let mut count = 0;
    for shift in [0, 8, 16, 24, 32, 40, 48, 56] {
        let byte = (bits >> shift) as u8;
        let positions = BIT_POSITIONS[usize::from(byte)];
        for (slot, position) in out[count..count + 8].iter_mut().zip(positions) {
            *slot = base + shift + position;
        }
        count += byte.count_ones() as usize;
    }
    count
}

#[inline(always)]
pub(super) fn match_byte_portable(block: &[u8; BLOCK_BYTES], byte: u8) -> u64 {
    let equal: [u8; BLOCK_BYTES] = std::array::from_fn(|index| u8::from(block[index] == byte));
    let words = equal.as_chunks().0.iter().enumerate();
    words.fold(0, |bits, (index, word)| {
        // The multiplication gathers the low bit of each byte in the top byte.
        let gathered = u64::from_le_bytes(*word).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        bits | gathered << (8 * index)
    })
}
