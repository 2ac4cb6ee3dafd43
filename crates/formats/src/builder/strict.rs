//! Finds text that converts without a warning, but that a rewrite of its file would not preserve.

use std::fmt::LowerExp;

use lexical_core::FromLexical;

use super::{Builder, Span};
use crate::scalar::checked::get_significant_digits;
use crate::scalar::parse;

impl Builder {
    /// Sets [`Losses::is_strict`](crate::loss::Losses::is_strict) at every depth.
    pub(crate) fn set_strict(&mut self, is_strict: bool) {
        self.losses_mut().is_strict = is_strict;
        let children = match self {
            Self::Array(out) => vec![&mut out.elements],
            Self::Map(out) => vec![&mut out.keys, &mut out.values],
            Self::Struct(out) | Self::Union(out) => out.fields.iter_mut().collect(),
            _ => Vec::new(),
        };
        for child in children {
            child.set_strict(is_strict);
        }
    }

    /// In strict mode, counts those of the `cells` just pushed whose text holds more than its value.
    pub(crate) fn count_reformatted_text(&mut self, data: &[u8], cells: &[Span]) {
        if !self.losses_mut().is_strict {
            return;
        }
        let is_reformatted: fn(&[u8]) -> bool = match self {
            Self::TinyInt(_)
            | Self::SmallInt(_)
            | Self::Int(_)
            | Self::BigInt(_)
            | Self::Decimal(..) => has_plus_or_leading_zero,
            Self::Float(_) => {
                |text| has_plus_or_leading_zero(text) || exceeds_precision::<f32>(text)
            }
            Self::Double(_) => {
                |text| has_plus_or_leading_zero(text) || exceeds_precision::<f64>(text)
            }
            Self::Timestamp(_) => has_utc_offset,
            _ => return,
        };
        for (index, cell) in (self.len() - cells.len()..).zip(cells) {
            let text = cell.get(data).map(<[u8]>::trim_ascii);
            if let Some(text) = text.filter(|text| is_reformatted(text)) {
                self.losses_mut().add_text(index, text);
            }
        }
    }
}

/// Whether a number starts with a plus sign or a leading zero, as phone numbers and postal codes do.
fn has_plus_or_leading_zero(text: &[u8]) -> bool {
    matches!(text, [b'+', ..] | [b'0', b'0'..=b'9', ..])
}

fn exceeds_precision<T: FromLexical + LowerExp>(text: &[u8]) -> bool {
    parse::parse_float::<T>(text).is_some_and(|value| {
        let shortest = format!("{value:e}");
        get_significant_digits(text).ne(get_significant_digits(shortest.as_bytes()))
    })
}

fn has_utc_offset(text: &[u8]) -> bool {
    parse::parse_timestamp(text).is_none()
        && parse::parse_zoned_timestamp(text)
            .is_some_and(|utc| Some(utc) != parse::take_timestamp(&mut &*text))
}
