//! The random numbers of Hive's `rand(seed)`.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::Float64Array;
use serde::{Deserialize, Serialize};

const MULTIPLIER: u64 = 0x5_DEEC_E66D;

/// The linear congruential generator that the documentation of `java.util.Random` specifies. It is
/// serialized as its seed, so each task on a cluster restarts the sequence, as in Hive.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "i64", into = "i64")]
pub struct SeededRandom {
    seed: i64,
    state: Arc<Mutex<u64>>,
}

impl SeededRandom {
    pub(crate) fn generate_doubles(&self, count: usize) -> Float64Array {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let mut generate_bits = |bit_count: u32| {
            *state = state.wrapping_mul(MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
            *state >> (48 - bit_count)
        };
        let mantissas = (0..count).map(|_| (generate_bits(26) << 27) + generate_bits(27));
        Float64Array::from_iter_values(mantissas.map(|bits| bits as f64 / (1_u64 << 53) as f64))
    }
}

impl From<i64> for SeededRandom {
    fn from(seed: i64) -> Self {
        let state = Arc::new(Mutex::new(seed.cast_unsigned() ^ MULTIPLIER));
        Self { seed, state }
    }
}

impl From<SeededRandom> for i64 {
    fn from(generator: SeededRandom) -> Self {
        generator.seed
    }
}

impl PartialEq for SeededRandom {
    fn eq(&self, other: &Self) -> bool {
        self.seed == other.seed
    }
}

impl Eq for SeededRandom {}

impl Hash for SeededRandom {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.seed.hash(hasher);
    }
}
