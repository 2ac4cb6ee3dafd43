//! LZO1X decompression. The permissively licensed crate for it panics on a bad match distance and
//! has no limit on its output.

/// Appends at most `limit` bytes to `out`. Returns `None` if `input` is not LZO1X or holds more.
pub(crate) fn decompress(mut input: &[u8], out: &mut Vec<u8>, limit: usize) -> Option<()> {
    let start = out.len();
    let input = &mut input;
    // An opcode below 16 means different things after 0, up to 3, or more literals.
    let mut literals = 0;
    if *input.first()? > 17 {
        literals = read_byte(input)? - 17;
        out.extend_from_slice(input.split_off(..literals)?);
    }
    loop {
        let opcode = read_byte(input)?;
        let (length, distance, following) = match opcode {
            64.. => {
                let distance = (read_byte(input)? << 3) + (opcode >> 2 & 7) + 1;
                ((opcode >> 5) + 1, distance, opcode & 3)
            }
            32.. => {
                let length = read_run_length(input, opcode, 31)? + 2;
                let word = read_byte(input)? | read_byte(input)? << 8;
                (length, (word >> 2) + 1, word & 3)
            }
            16.. => {
                let length = read_run_length(input, opcode, 7)? + 2;
                let word = read_byte(input)? | read_byte(input)? << 8;
                match ((opcode & 8) << 11) + (word >> 2) {
                    0 => return (input.is_empty() && out.len() - start <= limit).then_some(()),
                    distance => (length, distance + 16384, word & 3),
                }
            }
            _ if literals == 0 => (0, 0, read_run_length(input, opcode, 15)? + 3),
            _ => {
                let distance = (read_byte(input)? << 2) + (opcode >> 2) + 1;
                match literals {
                    ..4 => (2, distance, opcode & 3),
                    _ => (3, distance + 2048, opcode & 3),
                }
            }
        };
        let written = out.len() - start;
        if distance > written || written + length > limit {
            return None;
        }
        // A match may overlap its own output, in which case it doubles with each copy.
        let (from, end) = (out.len() - distance, out.len() + length);
        while out.len() < end {
            out.extend_from_within(from..out.len().min(from + end - out.len()));
        }
        literals = following;
        out.extend_from_slice(input.split_off(..literals)?);
    }
}

fn read_byte(input: &mut &[u8]) -> Option<usize> {
    input.split_off_first().map(|&byte| byte.into())
}

/// A length in the bits of `opcode` under `mask`, or, if those are zero, in the bytes that follow.
fn read_run_length(input: &mut &[u8], opcode: usize, mask: usize) -> Option<usize> {
    if opcode & mask != 0 {
        return Some(opcode & mask);
    }
    let mut length = mask;
    loop {
        match read_byte(input)? {
            0 => length += 255,
            last => return Some(length + last),
        }
    }
}
