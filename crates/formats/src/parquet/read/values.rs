//! The values of one column in one batch.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_buffer::BooleanBuffer;
use arrow_select::concat::concat;
use arrow_select::filter::{FilterBuilder, FilterPredicate};
use parquet::errors::Result;

use crate::take::take_values;

/// The rows of a batch that are kept.
pub(super) struct RowMask {
    pub(super) bits: BooleanBuffer,
    predicate: FilterPredicate,
}

impl RowMask {
    pub(super) fn new(bits: BooleanBuffer) -> Self {
        let predicate = FilterBuilder::new(&bits.clone().into()).optimize().build();
        Self { bits, predicate }
    }

    pub(super) fn row_count(&self) -> usize {
        self.predicate.count()
    }
}

#[derive(Clone)]
pub(super) enum ColumnValues {
    Plain(ArrayRef),
    /// Every key that is not NULL is an index into `dictionary`. The others are 0.
    Dictionary {
        keys: UInt32Array,
        dictionary: ArrayRef,
    },
}

impl ColumnValues {
    /// Joins consecutive parts of one column chunk. `parts` must not be empty.
    pub(super) fn concat(mut parts: Vec<Self>) -> Result<Self> {
        if parts.len() == 1 {
            return Ok(parts.remove(0));
        }
        let keys = parts.iter().map(|part| match part {
            Self::Dictionary { keys, .. } => Some(keys as &dyn Array),
            Self::Plain(_) => None,
        });
        if let Some(keys) = keys.collect::<Option<Vec<_>>>()
            && let Some(Self::Dictionary { dictionary, .. }) = parts.first()
        {
            let keys = concat(&keys)?.as_primitive().clone();
            return Ok(Self::Dictionary {
                keys,
                dictionary: dictionary.clone(),
            });
        }
        let arrays = parts.into_iter().map(Self::into_array);
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        Ok(Self::Plain(concat(&Vec::from_iter(
            arrays.iter().map(AsRef::as_ref),
        ))?))
    }

    /// Returns the rows that `mask` keeps, or all.
    pub(super) fn select(&self, mask: Option<&RowMask>) -> Result<Self> {
        Ok(match (self, mask) {
            (_, None) => self.clone(),
            (Self::Plain(values), Some(mask)) => Self::Plain(mask.predicate.filter(values)?),
            (Self::Dictionary { keys, dictionary }, Some(mask)) => Self::Dictionary {
                keys: mask.predicate.filter(keys)?.as_primitive().clone(),
                dictionary: dictionary.clone(),
            },
        })
    }

    pub(super) fn into_array(self) -> Result<ArrayRef> {
        match self {
            Self::Plain(values) => Ok(values),
            Self::Dictionary { keys, dictionary } => Ok(take_values(&dictionary, &keys)?),
        }
    }
}
