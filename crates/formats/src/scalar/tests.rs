use proptest::prelude::*;

use super::*;
use crate::builder::Span;

fn print_to_string(print: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    print(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn floats_print_as_in_java() {
    for (value, text) in [
        (1.0, "1.0"),
        (-0.0, "-0.0"),
        (0.001, "0.001"),
        (0.0009, "9.0E-4"),
        (9_999_999.0, "9999999.0"),
        (1e7, "1.0E7"),
        (-1.5e300, "-1.5E300"),
        (f64::MIN_POSITIVE, "2.2250738585072014E-308"),
        (f64::NAN, "NaN"),
        (f64::NEG_INFINITY, "-Infinity"),
    ] {
        assert_eq!(print_to_string(|out| print::write_float(value, out)), text);
    }
    assert_eq!(
        print_to_string(|out| print::write_float(0.1_f32, out)),
        "0.1"
    );
}

#[test]
fn floats_parse_as_in_java() {
    for (text, value) in [(" 1e3 ", 1e3), (".5", 0.5), ("5.", 5.0), ("+1.5d", 1.5)] {
        assert_eq!(parse::parse_float(text.as_bytes()), Some(value));
    }
    for text in ["", ".", "inf", "nan", "infinity", "1e", "d", "1 2"] {
        assert_eq!(parse::parse_float::<f64>(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn decimals_are_padded_to_their_scale() {
    for (digits, scale, text) in [(-150, 2, "-1.50"), (-1, 4, "-0.0001"), (0, 0, "0")] {
        assert_eq!(
            print_to_string(|out| print::write_decimal(digits, scale, out)),
            text
        );
    }
}

#[test]
fn timestamp_parsing_matches_hive_3() {
    let read = |text: &str| {
        let instant = parse::parse_zoned_timestamp(text.as_bytes())?;
        Some(print_to_string(|out| {
            print::write_timestamp(instant, out).unwrap()
        }))
    };
    for (text, expected) in [
        ("2020-1-2T3:04:05.0100", Some("2020-01-02 03:04:05.01")),
        ("2020-01-02", Some("2020-01-02 00:00:00")),
        ("2020-01-02 03:04:05+02:00", Some("2020-01-02 01:04:05")),
        (
            "2020-01-02 09:00:00 Asia/Tokyo",
            Some("2020-01-02 00:00:00"),
        ),
        ("2020-02-30 00:00:00", None),
        ("2020-01-02 24:00:00", None),
        ("2020-01-02 03:04:05.1234567891", None),
    ] {
        assert_eq!(read(text).as_deref(), expected, "{text}");
    }
    assert_eq!(parse::parse_timestamp(b"2020-01-02 03:04:05Z"), None);
    let date = checked::parse_date(b"1969-12-31 23:59:59").unwrap();
    assert_eq!((date.value, date.is_exact), (-1, false));
}

#[test]
fn date_parsing_matches_chrono() {
    for year in [0, 1, 4, 100, 1582, 1900, 1969, 1970, 2000, 2023, 2024, 9999] {
        for (month, day) in (0..=13).flat_map(|month| (0..=32).map(move |day| (month, day))) {
            let expected = chrono::NaiveDate::from_ymd_opt(year, month, day);
            let text = format!("{year:04}-{month:02}-{day:02}");
            assert_eq!(
                checked::parse_date(text.as_bytes()).map(|date| date.value),
                expected.map(|date| date.to_epoch_days())
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn swar_parsers_match_scalar_parsers(
        before in "[0-9.-]{0,12}",
        text in "[-+]?[0-9]{0,20}(\\.[0-9]{0,20})?|-?[0-9]{1,5}\\.[0-9]{1,4}|[0-9./:e é-]{0,9}",
        after in "[0-9.]{0,20}",
        precision in 1..=38_u8,
        scale in prop_oneof![0..4_u8, 0..=38_u8],
    ) {
        let data = [before.as_str(), &text, &after].concat().into_bytes();
        let cell = Span::new(before.len(), before.len() + text.len());
        let (text, scale) = (text.as_bytes(), scale.min(precision));
        if let Some(value) = swar::parse_integer(&data, cell) {
            let parsed = checked::parse_integer(text).map(|it| (it.value, it.is_exact));
            prop_assert_eq!(parsed, Some((value, true)));
        }
        prop_assert_eq!(
            swar::parse_double(&data, cell).map(f64::to_bits),
            parse::parse_float(text).map(f64::to_bits)
        );
        if let Some(value) = swar::parse_decimal(&data, cell, precision, scale) {
            let parsed = checked::parse_decimal(text, precision, scale);
            prop_assert_eq!(parsed.map(|it| (it.value, it.is_exact)), Some((value, true)));
        }
    }
}

#[test]
fn date_formatting_matches_chrono() {
    for days in (super::FIRST_DAY..=super::LAST_DAY).step_by(3) {
        let mut text = Vec::new();
        super::print::write_date(days.into(), &mut text).unwrap();
        assert_eq!(
            text,
            chrono::NaiveDate::from_epoch_days(days)
                .unwrap()
                .to_string()
                .as_bytes()
        );
    }
}
