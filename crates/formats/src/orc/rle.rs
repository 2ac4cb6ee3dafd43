//! Definitions shared by the encoder and the decoder of integer runs.

/// The maximum number of values in one run.
pub(super) const MAX_RUN: usize = 512;

/// The bit width that each five-bit code stands for.
pub(super) const WIDTHS: [u8; 32] = [
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 26, 28,
    30, 32, 40, 48, 56, 64,
];

pub(super) fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

pub(super) fn unzigzag(value: i64) -> i64 {
    (value as u64 >> 1) as i64 ^ -(value & 1)
}
