//! Functions of natural-language text.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{Int32, Utf8View};
use datafusion_common::Result;
use datafusion_expr::ScalarUDF;
use unicode_segmentation::UnicodeSegmentation;

use crate::call::Call;
use crate::collection::{Layout, create_list_type};
use crate::common::text::compute_soundex;
use crate::definition::define;
use crate::output::TextBuilder;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define("initcap(text)", "Capitalizes the first letter after each whitespace, and converts the rest to lower case.").with_converted_rows([Utf8View], Utf8View, |call| {
            call.write_text(|text: &str, output| {
                let mut starts_word = true;
                for character in text.chars().flat_map(char::to_lowercase) {
                    let mut capital = character.to_uppercase();
                    output.extend(if starts_word && capital.len() == 1 { capital.next() } else { Some(character) });
                    starts_word = character.is_whitespace();
                }
                Ok(())
            })
        }),
        define("levenshtein(left, right)", "Returns the edit distance.").with_converted_rows([Utf8View], Int32, |call| {
            call.map_rows(|(left, right)| Ok(strsim::levenshtein(left, right) as i32))
        }),
        define("soundex(text)", "Returns the American Soundex code.").with_converted_rows([Utf8View], Utf8View, |call| call.map_rows(|text| Ok(compute_soundex(text)))),
        define("sentences(text [, language [, country]])", "Splits text into sentences, and each into words, by Unicode's rules for every language.")
            .with_converted_rows([Utf8View], create_list_type(create_list_type(Utf8View)), split_sentences),
    ]
}

fn split_sentences(call: &Call) -> Result<ArrayRef> {
    let (mut words, mut word_counts) = (TextBuilder::new(call), Vec::new());
    let layout = call.build_layout(|text: &str| {
        for sentence in text.split_sentence_bounds() {
            let first_word = words.get_count();
            // Java's `BreakIterator` also keeps a hyphenated word whole.
            let mut start = None;
            let mut segments = sentence.split_word_bound_indices();
            while let Some((offset, segment)) = segments.next() {
                if segment.starts_with(char::is_alphanumeric) {
                    let (first, end) = (*start.get_or_insert(offset), offset + segment.len());
                    let continues = sentence[end..]
                        .strip_prefix('-')
                        .is_some_and(|rest| rest.starts_with(char::is_alphabetic));
                    if continues && segment.ends_with(char::is_alphabetic) {
                        segments.next();
                    } else {
                        words.append(Some(&sentence[first..end]))?;
                        start = None;
                    }
                }
            }
            word_counts.push(Ok(Some(words.get_count() - first_word)));
        }
        Ok(Some(word_counts.len()))
    })?;
    let sentences = Layout::from_lengths(word_counts.into_iter())?
        .assemble(&create_list_type(Utf8View), &[words.finish()])?;
    layout.assemble(&call.return_type, &[sentences])
}
