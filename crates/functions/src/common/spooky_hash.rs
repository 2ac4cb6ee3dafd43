//! The first 64 bits of Bob Jenkins's SpookyHash V2, with seed 0.

const INITIAL_WORD: u64 = 0xdead_beef_dead_beef;
const BLOCK_LENGTH: usize = 96;

pub(crate) fn compute_spooky_hash(data: &[u8]) -> u64 {
    if data.len() < 2 * BLOCK_LENGTH {
        hash_short(data)
    } else {
        hash_long(data)
    }
}

/// Reads `N` little-endian words, which are padded with zeros.
fn read_words<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let mut words = [0; N];
    for (word, chunk) in words.iter_mut().zip(bytes.chunks(8)) {
        *word = chunk
            .iter()
            .rfold(0, |word, byte| word << 8 | u64::from(*byte));
    }
    words
}

fn hash_short(data: &[u8]) -> u64 {
    let mut state = [0, 0, INITIAL_WORD, INITIAL_WORD];
    let add_words = |state: &mut [u64], words: [u64; 2]| {
        state[0] = state[0].wrapping_add(words[0]);
        state[1] = state[1].wrapping_add(words[1]);
    };
    let (blocks, tail) = data.as_chunks::<16>();
    for pair in blocks.chunks(2) {
        add_words(&mut state[2..], read_words(&pair[0]));
        for (step, rotation) in [50, 52, 30, 41, 54, 48, 38, 37, 62, 34, 5, 36]
            .into_iter()
            .enumerate()
        {
            let index = (step + 2) % 4;
            state[index] = state[index]
                .rotate_left(rotation)
                .wrapping_add(state[(index + 1) % 4]);
            state[step % 4] ^= state[index];
        }
        if let Some(second) = pair.get(1) {
            add_words(&mut state, read_words(second));
        }
    }
    add_words(&mut state[2..], [0, (data.len() as u64) << 56]);
    add_words(
        &mut state[2..],
        if tail.is_empty() {
            [INITIAL_WORD; 2]
        } else {
            read_words(tail)
        },
    );
    for (step, rotation) in [15, 52, 26, 51, 28, 9, 47, 54, 32, 25, 63]
        .into_iter()
        .enumerate()
    {
        let (source, target) = ((step + 2) % 4, (step + 3) % 4);
        state[target] ^= state[source];
        state[source] = state[source].rotate_left(rotation);
        state[target] = state[target].wrapping_add(state[source]);
    }
    state[0]
}

fn hash_long(data: &[u8]) -> u64 {
    let mut state: [u64; 12] =
        std::array::from_fn(|index| if index % 3 == 2 { INITIAL_WORD } else { 0 });
    let (blocks, tail) = data.as_chunks::<BLOCK_LENGTH>();
    for block in blocks {
        let words = read_words::<12>(block);
        for (index, rotation) in [11, 32, 43, 31, 17, 28, 39, 57, 55, 54, 22, 46]
            .into_iter()
            .enumerate()
        {
            let at = |distance: usize| (index + distance) % 12;
            state[index] = state[index].wrapping_add(words[index]);
            state[at(2)] ^= state[at(10)];
            state[at(11)] ^= state[index];
            state[index] = state[index].rotate_left(rotation);
            state[at(11)] = state[at(11)].wrapping_add(state[at(1)]);
        }
    }
    let mut words = read_words::<12>(tail);
    words[11] |= (tail.len() as u64) << 56;
    for (word, addend) in state.iter_mut().zip(words) {
        *word = word.wrapping_add(addend);
    }
    let rotations = [44, 15, 34, 21, 38, 33, 10, 13, 38, 53, 42, 54];
    for (step, rotation) in rotations.into_iter().cycle().take(36).enumerate() {
        let at = |distance: usize| (step + distance) % 12;
        state[at(11)] = state[at(11)].wrapping_add(state[at(1)]);
        state[at(2)] ^= state[at(11)];
        state[at(1)] = state[at(1)].rotate_left(rotation);
    }
    state[0]
}
