//! The most frequent sequences of words. The counts are exact, where Hive's are estimates.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringViewArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Field, Fields};
use datafusion_common::{Result, exec_err};
use datafusion_expr::AggregateUDF;
use serde::{Deserialize, Serialize};

use crate::aggregate::{GroupState, Groups};
use crate::call::{Call, Index};
use crate::collection::{Layout, create_list_type, create_struct, get_children, get_element_type};
use crate::definition::define;
use crate::kernel::Parameter::{self, Any, Integer};

pub(super) fn create_functions() -> Vec<AggregateUDF> {
    let resolve = |_: &mut [DataType]| Ok(create_list_type(Struct(create_fields())));
    vec![
        define("ngrams(words, length, count [, precision])", "Returns the count most frequent sequences of length words, from an array of words or of sentences.")
            .with_state(&[Parameter::List, Integer], resolve, finish_ngrams),
        define("context_ngrams(words, context, count [, precision])", "Returns the count most frequent sequences of the words that fill the NULLs of the array context.")
            .with_state(&[Parameter::List, Parameter::List, Any], resolve, finish_ngrams),
    ]
}

fn create_fields() -> Fields {
    vec![
        Field::new("ngram", create_list_type(Utf8View), true),
        Field::new("estfrequency", Float64, true),
    ]
    .into()
}

#[derive(Debug, Default, Serialize, Deserialize)]
struct NgramCounts {
    counts: BTreeMap<Vec<String>, u64>,
    result_length: usize,
    byte_count: usize,
}

impl NgramCounts {
    fn add(&mut self, ngram: Vec<String>, count: u64) {
        let size: usize = ngram
            .iter()
            .map(|word| word.len() + 2 * size_of::<String>())
            .sum();
        *self.counts.entry(ngram).or_insert_with(|| {
            self.byte_count += size;
            0
        }) += count;
    }
}

impl GroupState for NgramCounts {
    fn update(call: &Call, groups: Groups<Self>) -> Result<()> {
        let (words_type, has_context) = (create_list_type(Utf8View), call.get_type(1).is_nested());
        let has_sentences = get_element_type(call.get_type(0))?.is_nested();
        let input_type = if has_sentences {
            create_list_type(words_type.clone())
        } else {
            words_type.clone()
        };
        let call = call.convert_arguments(&[
            input_type,
            if has_context { words_type } else { Int64 },
            Int64,
        ])?;
        let sentences = if has_sentences {
            call.get_elements(0)?
        } else {
            Arc::clone(&call.arguments[0])
        };
        let (rows, layout, words) = (
            Layout::from_collection(&call.arguments[0])?,
            Layout::from_collection(&sentences)?,
            get_children(&sentences).remove(0),
        );
        let words = words.as_string_view();
        groups.update_rows(
            &call,
            |state, (Index(row), Index(parameter), result_length): (_, _, i64)| {
                // An n-gram is a context of n NULLs.
                let context: Vec<Option<String>> = match call.arguments[1].as_list_opt::<i32>() {
                    Some(contexts) => contexts
                        .value(parameter)
                        .as_string_view()
                        .iter()
                        .map(|word| word.map(String::from))
                        .collect(),
                    None => vec![
                        None;
                        call.arguments[1]
                            .as_primitive::<arrow::datatypes::Int64Type>()
                            .value(parameter)
                            .clamp(0, words.len() as i64 + 1)
                            as usize
                    ],
                };
                if !context.contains(&None) || result_length < 1 {
                    return exec_err!(
                        "the length of an n-gram and the number of results must be at least 1"
                    );
                }
                state.result_length = result_length as usize;
                let sentence_range: Range<usize> = if has_sentences {
                    rows.get_range(row)
                } else {
                    row..row + 1
                };
                for range in sentence_range.map(|sentence| layout.get_range(sentence)) {
                    let sentence: Vec<_> = range.map(|index| words.value(index)).collect();
                    for window in sentence.windows(context.len()) {
                        let pairs = || window.iter().zip(&context);
                        if pairs().all(|(word, expected)| {
                            expected.as_ref().is_none_or(|expected| expected == word)
                        }) {
                            state.add(
                                pairs()
                                    .filter(|(_, expected)| expected.is_none())
                                    .map(|(word, _)| (*word).to_owned())
                                    .collect(),
                                1,
                            );
                        }
                    }
                }
                Ok(())
            },
        )
    }

    fn merge(&mut self, other: Self) -> Result<()> {
        self.result_length = self.result_length.max(other.result_length);
        other
            .counts
            .into_iter()
            .for_each(|(ngram, count)| self.add(ngram, count));
        Ok(())
    }

    fn get_heap_size(&self) -> usize {
        self.byte_count
    }
}

fn finish_ngrams(call: &Call, states: &mut [NgramCounts]) -> Result<ArrayRef> {
    let mut results = Vec::new();
    let layout = Layout::from_lengths(states.iter().map(|state| {
        let mut entries: Vec<_> = state.counts.iter().collect();
        entries.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        entries.truncate(state.result_length);
        let length = Some(entries.len()).filter(|length| *length > 0);
        results.append(&mut entries);
        Ok(length)
    }))?;
    let words = StringViewArray::from_iter_values(results.iter().flat_map(|(ngram, _)| *ngram));
    let ngrams = Layout::from_lengths(results.iter().map(|(ngram, _)| Ok(Some(ngram.len()))))?
        .assemble(&create_list_type(Utf8View), &[Arc::new(words)])?;
    let counts = Float64Array::from_iter_values(results.iter().map(|(_, count)| **count as f64));
    layout.assemble(
        &call.return_type,
        &[Arc::new(create_struct(
            &create_fields(),
            &[ngrams, Arc::new(counts)],
        )?)],
    )
}
