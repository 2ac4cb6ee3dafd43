use chrono::NaiveDateTime;
use datafusion_hive_model::DatePattern;

fn parse_time(pattern: &str, text: &str) -> Option<String> {
    let time = pattern.parse::<DatePattern>().unwrap().parse(text)?;
    Some(time.to_string())
}

#[test]
fn letters_format_as_in_java() {
    let time: NaiveDateTime = "2001-07-04T00:08:56.235".parse().unwrap();
    for (pattern, text) in [
        ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2001-07-04T00:08:56.235Z"),
        ("EEE, MMM d, ''yy", "Wed, Jul 4, '01"),
        ("hh 'o''clock' a, z", "12 o'clock AM, UTC"),
        ("EEEE MMMM D k K Z", "Wednesday July 185 24 0 +0000"),
        ("'year='yyyy/'month='M", "year=2001/month=7"),
    ] {
        assert_eq!(pattern.parse::<DatePattern>().unwrap().format(time), text);
    }
}

#[test]
fn parsing_fills_in_missing_parts_and_applies_offsets() {
    for (pattern, text, time) in [
        ("yyyyMMddHH", "2024022923", "2024-02-29 23:00:00"),
        ("yyyy-MM", "2024-3", "2024-03-01 00:00:00"),
        ("yy-DDD", "99-365", "1999-12-31 00:00:00"),
        ("h:mm a", "12:30 pm", "1970-01-01 12:30:00"),
        ("ss.SSS", "01.5", "1970-01-01 00:00:01.500"),
        (
            "dd/MMM/yyyy:HH:mm:ss Z",
            "10/Oct/2000:13:55:36 -0700",
            "2000-10-10 20:55:36",
        ),
    ] {
        assert_eq!(parse_time(pattern, text).as_deref(), Some(time));
    }
}

#[test]
fn invalid_timestamps_do_not_parse() {
    for text in [
        "2023-02-29",
        "2023-13-01",
        "2023-01-01 ",
        "2023-01",
        "é",
        "",
    ] {
        assert_eq!(parse_time("yyyy-MM-dd", text), None, "{text}");
    }
}

#[test]
fn unknown_letters_and_open_quotes_are_rejected() {
    for pattern in ["yyyy-MM-ddTHH", "'year=yyyy", "SSSSSSSSSS"] {
        assert!(pattern.parse::<DatePattern>().is_err(), "{pattern}");
    }
}
