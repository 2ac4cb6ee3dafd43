//! A corrupt file gives an error or all of its rows, and never a panic.

use datafusion_hive_model::{Domain, ErrorKind, Value};

use super::random::{NESTED, Random, SCALARS, UNIONS};
use super::*;

#[test]
fn every_truncation_is_an_error() {
    for file in ["hive-scalars", "hive-nested"].map(load_fixture) {
        for length in 1..file.len() {
            let error = read_file(&file.slice(..length)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Corrupt, "{length} bytes: {error}");
        }
    }
}

#[test]
fn non_orc_file_is_reported() {
    let error = read_file(&Bytes::from("1,a\n2,b\n")).unwrap_err();
    assert_eq!(error.to_string(), "the file is not an ORC file");
}

#[test]
fn changed_bytes_never_panic_or_lose_rows() {
    let all = parse_fields(&format!("{SCALARS}; {NESTED}; {UNIONS}"));
    let mut random = Random(1);
    let mut errors = 0;
    for (field, codec) in all.iter().zip(
        [
            "NONE", "ZSTD", "NONE", "LZ4", "NONE", "SNAPPY", "NONE", "ZLIB",
        ]
        .iter()
        .cycle(),
    ) {
        let fields = [parse_fields("id int").remove(0), field.clone()];
        let settings =
            format!("orc.compress={codec} orc.row.index.stride=20 orc.bloom.filter.columns=*");
        let file = write_file(&fields, &[random.generate_batch(&fields, 50)], &settings).unwrap();
        for _ in 0..150 {
            let mut bytes = file.to_vec();
            let position = random.next_below(bytes.len());
            bytes[position] = [
                0xff,
                bytes[position] ^ 1 << random.next_below(8),
                random.next_below(256) as u8,
            ][random.next_below(3)];
            let bytes = Bytes::from(bytes);
            match read_file(&bytes) {
                Ok(rows) => {
                    assert_eq!(
                        rows.num_rows(),
                        50,
                        "{} with byte {position} changed",
                        field.name
                    )
                }
                Err(_) => errors += 1,
            }
            if let Ok(reader) = open_file(&bytes, &[]) {
                assert_eq!(reader.statistics().unwrap().unwrap().row_count, 50);
                let domains = [(0, Domain::from_values([0, -1].map(Value::Integer)))].into();
                let part = read_with(reader, |options| options.domains = domains);
                assert!(part.ok().is_none_or(|part| part.num_rows() <= 50));
            }
        }
    }
    assert!(errors > 300, "only {errors} changes were detected");
}

#[test]
fn schema_nested_past_the_limit_is_rejected() {
    use datafusion_hive_model::HiveType;
    let deep = (0..101).fold(HiveType::Int, |inner, _| HiveType::Array(Box::new(inner)));
    let error = write_file(&[Field::new("deep", deep)], &[], "").unwrap_err();
    assert!(error.to_string().contains("limit of 100 levels"), "{error}");
}
