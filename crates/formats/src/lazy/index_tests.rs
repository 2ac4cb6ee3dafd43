use datafusion_hive_model::Parameters;
use proptest::prelude::*;

use super::*;
use crate::line_serde::split_lines;
use crate::settings::Settings;

/// Splits a line one byte at a time.
fn split_bytewise(line: &[u8], delimiter: &[u8], escapes: bool) -> Vec<Vec<u8>> {
    let (mut fields, mut start, mut position) = (Vec::new(), 0, 0);
    while position < line.len() {
        if line[position..].starts_with(delimiter) {
            fields.push(line[start..position].to_vec());
            position += delimiter.len();
            start = position;
        } else {
            position += if escapes && line[position] == b'!' {
                2
            } else {
                1
            };
        }
    }
    fields.push(line[start..].to_vec());
    fields
}

fn collect_fields(index: &FieldIndex, data: &[u8]) -> Vec<Vec<Vec<u8>>> {
    let rows: Vec<_> = (0..index.row_count() as u32).collect();
    let (mut fields, mut cells) = (vec![Vec::new(); rows.len()], Vec::new());
    for column in 0.. {
        index.collect_cells(column, false, &rows, &mut cells);
        if cells.iter().all(|&cell| cell == Span::NULL) {
            break;
        }
        for (row, cell) in fields.iter_mut().zip(&cells) {
            row.extend(cell.get(data).map(<[u8]>::to_vec));
        }
    }
    fields
}

proptest! {
    #[test]
    fn simd_scans_match_bytewise_split(
        text in "([a|!\0]{0,90}(\n|\r|\r\n)|\\|{0,70}\n|[a|!\r\n]{0,30}\n){0,6}|(a*\\|a?\\|(\n|\r\n)){2,4}",
        delimiter in prop::sample::select(&["|", "\0", "||", "|a|"][..]),
        escapes: bool,
    ) {
        let escape = escapes.then(|| ("escape.delim".into(), "!".into()));
        let settings = Settings::new(&escape.into_iter().collect(), &Parameters::new());
        let (data, delimiter) = (text.as_bytes(), delimiter.as_bytes());
        let syntax = DelimitedSyntax::new(&settings).unwrap().with_field_delimiter(delimiter);
        let unified = text.replace("\r\n", "\n").replace('\r', "\n");
        let split = |line: &str| split_bytewise(line.as_bytes(), delimiter, escapes);
        let expected: Vec<_> = unified.lines().map(split).collect();

        let mut index = FieldIndex::new(Arc::new(syntax), true);
        index.index_lines(data);
        prop_assert_eq!(&collect_fields(&index, data), &expected);
        index.index_records(data, &split_lines(data).collect::<Vec<_>>());
        prop_assert_eq!(&collect_fields(&index, data), &expected);
        if delimiter.len() == 1 {
            index.index_lines(b"");
            index.scan_with::<true>(data, 0..data.len(), match_byte_portable);
            prop_assert_eq!(&collect_fields(&index, data), &expected);
        }
    }
}
