//! Decodes a column's cells. Nested ones are split level by level into the cells of inner columns.
//!
//! Throughout, `None` means that the bytes are not a value of the type.

use arrow_buffer::ArrowNativeType;

use super::{EMPTY_STRING, reverse_nanos};
use crate::builder::{Builder, PrimitiveBuilder, Span, StructBuilder};
use crate::hadoop::vint;
use crate::loss::Losses;
use crate::scalar::decimal::{convert_digits, fits_precision, from_big_endian};
use crate::scalar::{Instant, POWERS_OF_TEN};

/// Pushes a value for each of a top-level column's `cells`, which it may overwrite.
pub(crate) fn decode(data: &[u8], cells: &mut [Span], out: &mut Builder) -> Option<()> {
    if let Builder::Text(_) | Builder::Binary(_) = out {
        let is_text = matches!(out, Builder::Text(_));
        for cell in &mut *cells {
            match cell.get(data)? {
                [] => *cell = Span::NULL,
                [EMPTY_STRING] if is_text => cell.end = cell.start,
                _ => {}
            }
        }
    } else if let Builder::Array(_) | Builder::Map(_) | Builder::Struct(_) | Builder::Union(_) = out
    {
        let empty = cells.iter_mut().filter(|cell| cell.start == cell.end);
        empty.for_each(|cell| *cell = Span::NULL);
    }
    decode_values(data, cells, out)
}

fn decode_values(data: &[u8], cells: &mut [Span], out: &mut Builder) -> Option<()> {
    match out {
        Builder::Boolean(out) => decode_fixed_width(data, cells, out, u8::from_be_bytes),
        Builder::TinyInt(out) => decode_fixed_width(data, cells, out, i8::from_be_bytes),
        Builder::SmallInt(out) => decode_fixed_width(data, cells, out, i16::from_be_bytes),
        Builder::Float(out) => decode_fixed_width(data, cells, out, f32::from_be_bytes),
        Builder::Double(out) => decode_fixed_width(data, cells, out, f64::from_be_bytes),
        Builder::Int(out) | Builder::Date(out) => decode_integers(data, cells, out),
        Builder::BigInt(out) => decode_integers(data, cells, out),
        Builder::Decimal(out, precision, scale) => {
            let (precision, scale) = (*precision, *scale);
            let decode_short = move |rest: &[u8], size| {
                let digits = decode_short_decimal(rest, size, scale)?.into();
                fits_precision(digits, precision).then_some(digits)
            };
            decode_scalars(data, cells, out, decode_short, |cell, index, losses| {
                let stored = decode_decimal(cell, cell.len())?;
                Some(convert_digits(stored, (precision, scale), index, losses))
            })
        }
        Builder::Timestamp(out) => cells.iter().try_for_each(|cell| {
            out.push(match cell.get(data) {
                None | Some([]) => None,
                Some(mut bytes) => Some(read_timestamp(&mut bytes).filter(|_| bytes.is_empty())?),
            });
            Some(())
        }),
        Builder::Text(out) => {
            out.extend(data, cells);
            Some(())
        }
        Builder::Binary(out) => {
            out.extend(data, cells);
            Some(())
        }
        Builder::Array(out) => {
            let rows = &mut out.rows;
            decode_collections(data, cells, [&mut out.elements], |count| rows.push(count))
        }
        Builder::Map(out) => {
            let (rows, inner) = (&mut out.rows, [&mut out.keys, &mut out.values]);
            decode_collections(data, cells, inner, |count| rows.push(count))
        }
        Builder::Struct(out) => decode_structs(data, cells, out),
        Builder::Union(out) => decode_unions(data, cells, out),
    }
}

/// `decode` gets the data from the cell's start on, so it can load whole words, and the cell's
/// size. A cell that it rejects goes to `fallback`, which returns `Some(None)` for a value out of
/// range.
#[inline(always)]
fn decode_scalars<T: ArrowNativeType>(
    data: &[u8],
    cells: &[Span],
    out: &mut PrimitiveBuilder<T>,
    decode: impl Fn(&[u8], usize) -> Option<T>,
    fallback: impl Fn(&[u8], usize, &mut Losses) -> Option<Option<T>>,
) -> Option<()> {
    let get_bytes = move |cell: Span| cell.get(data).filter(|bytes| !bytes.is_empty());
    let mut is_valid = true;
    out.extend_with_fallback(
        cells,
        move |cell| {
            let size = get_bytes(cell)?.len();
            decode(&data[cell.start as usize..], size)
        },
        |cell, index, losses| {
            let value = fallback(get_bytes(cell)?, index, losses);
            is_valid &= value.is_some();
            value.flatten()
        },
    );
    is_valid.then_some(())
}

fn decode_integers<T: ArrowNativeType + TryFrom<i64>>(
    data: &[u8],
    cells: &[Span],
    out: &mut PrimitiveBuilder<T>,
) -> Option<()> {
    #[inline(always)]
    fn decode_vint(rest: &[u8], size: usize) -> Option<i64> {
        let (value, _) = vint::peek(rest).filter(|&(_, found)| found == size)?;
        Some(value)
    }
    let decode = |rest: &[u8], size| decode_vint(rest, size)?.try_into().ok();
    decode_scalars(data, cells, out, decode, |cell, index, losses| {
        let value = decode_vint(cell, cell.len())?;
        losses.add(index, || value.to_string());
        Some(None)
    })
}

fn decode_fixed_width<T: ArrowNativeType, const N: usize>(
    data: &[u8],
    cells: &[Span],
    out: &mut PrimitiveBuilder<T>,
    from_bytes: impl Fn([u8; N]) -> T,
) -> Option<()> {
    let decode = |rest: &[u8], size: usize| Some(from_bytes(rest[..size].try_into().ok()?));
    decode_scalars(data, cells, out, decode, |_, _, _| None)
}

/// The digits at `scale` of a decimal that needs no rounding and no more than 64 bits.
#[inline(always)]
fn decode_short_decimal(rest: &[u8], size: usize, scale: u8) -> Option<i64> {
    let &[stored_scale, length @ 1..=8, ref word @ ..] = rest.first_chunk::<10>()? else {
        return None;
    };
    let exponent = scale
        .checked_sub(stored_scale)
        .filter(|&exponent| exponent <= 18)?;
    let digits = i64::from_be_bytes(*word) >> (64 - 8 * length);
    let digits = digits.checked_mul(POWERS_OF_TEN[usize::from(exponent)] as i64);
    digits.filter(|_| size == 2 + usize::from(length))
}

/// The digits and their scale, which varies from value to value.
#[inline(never)]
fn decode_decimal(rest: &[u8], size: usize) -> Option<(i128, i64)> {
    let mut cell = &rest[..size];
    let scale = vint::read(&mut cell)?;
    let bytes = vint::read_bytes(&mut cell).filter(|_| cell.is_empty())?;
    Some((from_big_endian(bytes)?, scale))
}

/// The low 31 bits of the seconds. The top bit indicates that nanoseconds follow, and inverted
/// nanoseconds indicate that the other bits of the seconds follow them.
#[inline]
fn read_timestamp(bytes: &mut &[u8]) -> Option<Instant> {
    let first = i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?);
    let (mut seconds, mut nanos) = (i64::from(first & i32::MAX), 0);
    if first < 0 {
        let mut reversed = vint::read(bytes)?;
        if reversed < 0 {
            reversed = !reversed;
            seconds |= vint::read(bytes)?.checked_mul(1 << 31)?;
        }
        nanos = reverse_nanos(u32::try_from(reversed).ok()?);
    }
    Some(Instant { seconds, nanos })
}

/// The bytes of a collection that are still to be split.
struct CellCursor<'a> {
    bytes: &'a [u8],
    end: usize,
}

impl<'a> CellCursor<'a> {
    fn new(data: &'a [u8], cell: Span) -> Option<Self> {
        let (bytes, end) = (cell.get(data)?, cell.end as usize);
        Some(Self { bytes, end })
    }

    fn position(&self) -> usize {
        self.end - self.bytes.len()
    }

    /// The next value for `builder`, excluding its size prefix.
    fn read_value(&mut self, builder: &Builder) -> Option<Span> {
        let mut after = self.bytes;
        let size = match builder {
            Builder::Boolean(_) | Builder::TinyInt(_) => 1,
            Builder::SmallInt(_) => 2,
            Builder::Float(_) => 4,
            Builder::Double(_) => 8,
            Builder::Int(_) | Builder::BigInt(_) | Builder::Date(_) => {
                vint::decode_size(*after.first()?)
            }
            Builder::Decimal(..) => {
                vint::read(&mut after)?;
                vint::read_bytes(&mut after)?;
                self.bytes.len() - after.len()
            }
            Builder::Timestamp(_) => {
                read_timestamp(&mut after)?;
                self.bytes.len() - after.len()
            }
            Builder::Text(_) | Builder::Binary(_) => vint::read_length(&mut self.bytes)?,
            Builder::Array(_) | Builder::Map(_) | Builder::Struct(_) | Builder::Union(_) => {
                u32::from_be_bytes(self.bytes.split_off(..4)?.try_into().ok()?) as usize
            }
        };
        let start = self.position();
        self.bytes.split_off(..size)?;
        Some(Span::new(start, start + size))
    }

    fn read_value_if(&mut self, is_present: bool, builder: &Builder) -> Option<Span> {
        if is_present {
            self.read_value(builder)
        } else {
            Some(Span::NULL)
        }
    }
}

/// Arrays or maps: a count, a presence bit for each of every entry's `N` values, the values.
fn decode_collections<const N: usize>(
    data: &[u8],
    cells: &[Span],
    inner: [&mut Builder; N],
    mut push_row: impl FnMut(Option<usize>),
) -> Option<()> {
    let mut parts: [Vec<Span>; N] = std::array::from_fn(|_| Vec::new());
    for &cell in cells {
        let Some(mut rest) = CellCursor::new(data, cell) else {
            push_row(None);
            continue;
        };
        let count = vint::read_length(&mut rest.bytes)?;
        let present = rest.bytes.split_off(..(count * N).div_ceil(8))?;
        for bit in 0..count * N {
            let is_present = present[bit / 8] >> (bit % 8) & 1 == 1;
            parts[bit % N].push(rest.read_value_if(is_present, inner[bit % N])?);
        }
        push_row(Some(count));
    }
    let mut columns = parts.iter_mut().zip(inner);
    columns.try_for_each(|(cells, builder)| decode_values(data, cells, builder))
}

/// A presence byte comes before each eight fields. Fields past the cell's end are NULL.
fn decode_structs(data: &[u8], cells: &[Span], out: &mut StructBuilder) -> Option<()> {
    let mut rests: Vec<_> = cells
        .iter()
        .map(|&c| (CellCursor::new(data, c), 0))
        .collect();
    rests.iter().for_each(|(rest, _)| out.push(rest.is_some()));
    let mut parts = Vec::new();
    for (position, field) in out.fields.iter_mut().enumerate() {
        parts.clear();
        for (rest, present) in &mut rests {
            let Some(rest) = rest else {
                parts.push(Span::NULL);
                continue;
            };
            if position % 8 == 0 {
                *present = rest.bytes.split_off_first().copied().unwrap_or(0);
            }
            parts.push(rest.read_value_if(*present >> (position % 8) & 1 == 1, field)?);
        }
        decode_values(data, &mut parts, field)?;
    }
    if out.losses.is_strict {
        for (index, (rest, _)) in (out.len() - cells.len()..).zip(&rests) {
            if let Some(undeclared) = rest.as_ref().filter(|rest| !rest.bytes.is_empty()) {
                out.losses.add_text(index, undeclared.bytes);
            }
        }
    }
    Some(())
}

/// A tag byte and then the member, unless that is NULL.
fn decode_unions(data: &[u8], cells: &[Span], out: &mut StructBuilder) -> Option<()> {
    let mut parts = vec![vec![Span::NULL; cells.len()]; out.fields.len()];
    for (row, &cell) in cells.iter().enumerate() {
        out.push(cell != Span::NULL);
        if let Some(mut rest) = CellCursor::new(data, cell) {
            let member = 1 + usize::from(*rest.bytes.first()?);
            parts[0][row] = rest.read_value(&out.fields[0])?;
            let value = rest.read_value_if(!rest.bytes.is_empty(), out.fields.get(member)?)?;
            parts[member][row] = value;
        }
    }
    let mut columns = parts.iter_mut().zip(&mut out.fields);
    columns.try_for_each(|(cells, builder)| decode_values(data, cells, builder))
}
