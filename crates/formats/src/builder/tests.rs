use arrow_array::cast::AsArray;
use datafusion_hive_model::TimestampPrecision;
use proptest::prelude::*;

use super::*;

#[test]
fn char_is_truncated_and_padded_by_characters() {
    let mut builder = Builder::new(&HiveType::Char(3));
    for text in ["é", "abcd", "éa"] {
        builder.push_text(text.as_bytes());
    }
    let array = builder.finish(&DataType::Utf8View).unwrap();
    let values: Vec<_> = array.as_string_view().iter().flatten().collect();
    assert_eq!(values, ["é  ", "abc", "éa "]);
}

#[test]
fn timestamp_outside_nanosecond_range_is_an_error() {
    let hive_type = HiveType::Timestamp(TimestampPrecision::Nanos);
    let mut builder = Builder::new(&hive_type);
    builder.push_text(b"9999-12-31 00:00:00");
    assert!(builder.finish(&hive_type.to_arrow()).is_err());
}

proptest! {
    #[test]
    fn text_matches_lossy_utf8_conversion(
        data in prop_oneof!["[a-z]{60}", "[aé🐝]{60}"],
        cells in prop::collection::vec(prop::option::of((0..40_usize, 0..20_usize)), 0..5),
    ) {
        let data = &data.as_bytes()[..60];
        let span = |(start, length)| Span::new(start, start + length);
        let cells: Vec<_> = cells.into_iter().map(|cell| cell.map_or(Span::NULL, span)).collect();
        let lossy = |cell: &Span| cell.get(data).map(String::from_utf8_lossy);
        let expected: arrow_array::StringArray = cells.iter().map(lossy).collect();
        for (mut builder, data_type) in [
            (Builder::new(&HiveType::String), DataType::Utf8View),
            (Builder::new_nested(&HiveType::String), DataType::Utf8),
        ] {
            builder.extend_text(data, &cells);
            let array = builder.finish(&data_type).unwrap();
            array.to_data().validate_full().unwrap();
            let array = arrow_cast::cast(&array, &DataType::Utf8).unwrap();
            prop_assert_eq!(array.as_string::<i32>(), &expected);
        }
    }
}
