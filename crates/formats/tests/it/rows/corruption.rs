use super::random::{ALL_TYPES, Random};
use super::*;

fn create_sample_file(format: StorageFormat, codec: &str, types: &[&str]) -> (TestTable, TestFile) {
    let settings = [("escape.delim", "\\"), ("write.compression", codec)];
    let table = TestTable::new(format, &settings, types);
    let file = table
        .write(&[Random::new(3).generate_batch(&table, 2)])
        .unwrap();
    (table, file)
}

/// A file that ends between two records is indistinguishable from a complete one, so these have one
/// block.
#[test]
fn truncated_file_is_an_error_or_has_no_rows() {
    for format in FORMATS {
        for codec in ["gzip", "lz4"] {
            let (table, TestFile { name, bytes }) =
                create_sample_file(format, codec, &["int", "string"]);
            let readable = (1..bytes.len()).filter_map(|length| {
                let (name, bytes) = (name.clone(), bytes.slice(..length));
                table.read(&TestFile { name, bytes }).ok()
            });
            let readable: Vec<_> = readable.collect();
            assert!(
                readable.len() <= 2 && readable.concat().is_empty(),
                "{format} {codec}"
            );
        }
    }
}

#[test]
fn corrupt_byte_never_causes_a_panic_or_an_invalid_array() {
    let mut random = Random::new(4);
    for format in FORMATS {
        for codec in ["none", "snappy"] {
            let (table, TestFile { name, bytes }) = create_sample_file(format, codec, &ALL_TYPES);
            for _ in 0..250 {
                let mut bytes = bytes.to_vec();
                let position = random.next_below(bytes.len());
                bytes[position] = [0, 1, 0x7F, 0x80, 0x88, 0x8C, 0xFF][random.next_below(7)];
                let (name, bytes) = (name.clone(), bytes.into());
                let batches =
                    table.read_batches(&TestFile { name, bytes }, table.create_read_options());
                for array in batches.iter().flatten().flat_map(RecordBatch::columns) {
                    array.to_data().validate_full().unwrap();
                }
            }
        }
    }
}

#[test]
fn format_mismatch_is_reported() {
    let read = |declared, written| {
        let file = create_sample_file(written, "none", &["string", "bigint"]).1;
        let result = TestTable::new(declared, &[], &["bigint"]).read(&file);
        result.unwrap_err().to_string()
    };
    let [text, sequence, rc_text, rc_binary] = FORMATS;
    assert!(read(sequence, text).contains("not a SequenceFile"));
    assert!(read(sequence, rc_text).contains("is an RCFile"));
    assert!(read(rc_binary, rc_text).contains("column c0"));
}
