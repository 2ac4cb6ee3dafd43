//! Compares the scan with the `parquet` crate's reader, on files that its writer makes.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, BooleanArray, Int64Array, ListArray, MapArray, RecordBatch, StringArray,
    StructArray, UInt64Array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, TimeUnit};
use arrow_select::concat::concat_batches;
use arrow_select::take::take;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, PageIndexPolicy, ParquetMetaData, RowGroupMetaData,
};
use parquet::file::properties::{WriterProperties, WriterVersion};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use proptest::prelude::*;

use super::*;

const STRUCT_INDEX: usize = 0;
const KEY_INDEX: usize = 1;

fn create_batch(numbers: &[Option<i32>], texts: &[Option<String>]) -> RecordBatch {
    let integers: ArrayRef = Arc::new(Int64Array::from_iter(
        numbers.iter().map(|it| it.map(i64::from)),
    ));
    let strings: ArrayRef = Arc::new(StringArray::from_iter(
        texts.iter().cycle().take(numbers.len()),
    ));
    let lists = numbers
        .iter()
        .map(|it| it.map(|number| vec![Some(number); number as usize % 3]));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
    let required: ArrayRef = Arc::new(Int64Array::from_iter_values(0..numbers.len() as i64));
    let flags: ArrayRef = Arc::new(BooleanArray::from_iter(
        numbers.iter().map(|it| Some(it.is_none())),
    ));
    let children = vec![lists, strings.clone(), required.clone(), flags];
    let fields = children
        .iter()
        .enumerate()
        .map(|(index, it)| Field::new(format!("f{index}"), it.data_type().clone(), index < 2));
    let nulls = (0..numbers.len()).map(|row| row % 5 > 0).collect();
    let nested: ArrayRef = Arc::new(StructArray::new(fields.collect(), children, Some(nulls)));
    use DataType::{Binary, Decimal128, Float32, Float64, Int8, Int16, Int32, Timestamp};
    let number_types = [
        Int8,
        Int16,
        Int32,
        Float32,
        Float64,
        Timestamp(TimeUnit::Microsecond, None),
        Decimal128(9, 2),
        Decimal128(18, 2),
        Decimal128(20, 9),
        Decimal128(38, 27),
    ];
    let columns = [
        nested,
        integers.clone(),
        required,
        cast(&strings, &Binary).unwrap(),
        create_deep_column(&integers, &strings),
        strings,
    ];
    let columns = columns
        .into_iter()
        .chain(number_types.iter().map(|it| cast(&integers, it).unwrap()));
    RecordBatch::try_from_iter(
        columns
            .enumerate()
            .map(|(index, it)| (format!("c{index}"), it)),
    )
    .unwrap()
}

/// Groups `values` into as many lists, of which some are empty and some NULL.
fn create_list_parts(values: &ArrayRef, period: usize) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
    let starts = (0..values.len()).map(|row| (row / period * period) as i32);
    let offsets = OffsetBuffer::new(starts.chain([values.len() as i32]).collect());
    let nulls = offsets
        .lengths()
        .enumerate()
        .map(|(row, length)| length > 0 || row % 2 == 0);
    let nulls = nulls.collect();
    (offsets, Some(nulls))
}

/// Returns a list of structs, each with a list of `strings` and a map to `integers`.
fn create_deep_column(integers: &ArrayRef, strings: &ArrayRef) -> ArrayRef {
    let create_field = |name, values: &ArrayRef, is_nullable| {
        Arc::new(Field::new(name, values.data_type().clone(), is_nullable))
    };
    let create_list = |values: ArrayRef, period| -> ArrayRef {
        let (offsets, nulls) = create_list_parts(&values, period);
        Arc::new(ListArray::new(
            create_field("element", &values, true),
            offsets,
            values,
            nulls,
        ))
    };
    let keys: ArrayRef = Arc::new(StringArray::from_iter_values(
        (0..integers.len()).map(|row| ["a", "é", "key"][row % 3]),
    ));
    let entries = StructArray::from(vec![
        (create_field("key", &keys, false), keys),
        (create_field("value", integers, true), integers.clone()),
    ]);
    let entry = Field::new("key_value", entries.data_type().clone(), false);
    let (offsets, nulls) = create_list_parts(integers, 3);
    let maps: ArrayRef = Arc::new(MapArray::new(entry.into(), offsets, entries, nulls, false));
    let lists = create_list(strings.clone(), 4);
    let fields = [
        create_field("lists", &lists, true),
        create_field("maps", &maps, true),
    ];
    let nulls = (0..integers.len()).map(|row| row % 7 > 0).collect();
    create_list(
        Arc::new(StructArray::new(
            fields.into(),
            vec![lists, maps],
            Some(nulls),
        )),
        5,
    )
}

fn generate_properties() -> impl Strategy<Value = WriterProperties> {
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::GZIP(Default::default()),
        Compression::LZ4,
    ];
    let sizes = (
        1..400_usize,
        1..150_usize,
        prop_oneof![Just(1 << 20), 1..200_usize],
    );
    (sizes, any::<[bool; 2]>(), 0..codecs.len()).prop_map(
        move |((group, page, dictionary), [is_v2, has_dictionary], codec)| {
            WriterProperties::builder()
                .set_max_row_group_row_count(Some(group + 20))
                .set_data_page_row_count_limit(page)
                .set_write_batch_size(page)
                .set_dictionary_page_size_limit(dictionary)
                .set_dictionary_enabled(has_dictionary)
                .set_writer_version(if is_v2 {
                    WriterVersion::PARQUET_2_0
                } else {
                    WriterVersion::PARQUET_1_0
                })
                .set_compression(codecs[codec])
                .build()
        },
    )
}

fn write_file(batch: &RecordBatch, properties: WriterProperties) -> Bytes {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap().into()
}

fn is_kept(key: Option<i64>, modulus: i64) -> bool {
    key.map_or(modulus % 2 == 0, |key| key % modulus == 0)
}

/// Reads `file` with a filter on its key column and, with `has_stripes`, only every other 40 rows.
fn check_scan(file: Bytes, batch_size: usize, modulus: i64, has_stripes: bool) {
    let read_schema =
        ParquetReadSchema::new(read_parquet_footer(&file).unwrap().into(), &[]).unwrap();
    let options = ArrowReaderOptions::new()
        .with_schema(read_schema.schema.clone())
        .with_page_index_policy(PageIndexPolicy::Required);
    let builder =
        ParquetRecordBatchReaderBuilder::try_new_with_options(file.clone(), options).unwrap();
    let offset_index = builder.metadata().offset_index().unwrap().clone();
    let expected = Vec::from_iter(builder.build().unwrap().map(Result::unwrap));
    let expected = concat_batches(&expected[0].schema(), &expected).unwrap();

    let mut row_groups = RowGroupSelection::list_in_split(&read_schema.metadata, &(0..u64::MAX));
    for group in row_groups.iter_mut().filter(|_| has_stripes) {
        let end = group.rows[0].end;
        group.rows = (10..end)
            .step_by(80)
            .map(|start| start..end.min(start + 40))
            .collect();
        group.page_locations = Some(
            offset_index[group.index]
                .iter()
                .map(|it| it.page_locations.clone())
                .collect(),
        );
    }
    let keys = expected.column(KEY_INDEX).as_primitive::<Int64Type>();
    let required_positions = row_groups.iter().flat_map(|group| {
        group
            .rows
            .iter()
            .cloned()
            .flatten()
            .map(|row| group.first_position + row as u64)
    });
    let required_positions = Vec::from_iter(required_positions.filter(|&row| {
        is_kept(
            keys.is_valid(row as usize)
                .then(|| keys.value(row as usize)),
            modulus,
        )
    }));

    let nested_paths = (0..4).map(|index| vec![STRUCT_INDEX, index]);
    let paths = (0..expected.num_columns())
        .map(|index| vec![index])
        .chain(nested_paths);
    let filter = ParquetFilter {
        columns: vec![ParquetColumn::Field(vec![KEY_INDEX])],
        predicate: Arc::new(move |arrays| {
            let keys = arrays[0].as_primitive::<Int64Type>().iter();
            Some(
                keys.map(|key| is_kept(key, modulus).then_some(true))
                    .collect(),
            )
        }),
        is_repeated: true,
    };
    let scan = ParquetScan {
        row_groups,
        columns: paths
            .map(ParquetColumn::Field)
            .chain([ParquetColumn::RowPosition])
            .collect(),
        filters: vec![filter.clone(), filter],
        batch_size,
    };
    let (_, nested_columns) = expected.column(STRUCT_INDEX).as_struct().flatten();
    let mut returned_positions = Vec::new();
    for batch in scan
        .start(Arc::new(file), read_schema)
        .unwrap()
        .map(Result::unwrap)
    {
        let (positions, columns) = batch.columns().split_last().unwrap();
        let positions =
            UInt64Array::from_unary(positions.as_primitive::<Int64Type>(), |it| it as u64);
        for (actual, expected) in columns
            .iter()
            .zip(expected.columns().iter().chain(&nested_columns))
        {
            actual.to_data().validate_full().unwrap();
            assert_eq!(actual, &take(expected, &positions, None).unwrap());
        }
        returned_positions.extend(positions.values());
    }
    assert!(returned_positions.is_sorted_by(|left: &u64, right| left < right));
    returned_positions.retain(|position| required_positions.contains(position));
    assert_eq!(returned_positions, required_positions);
}

fn generate_file() -> impl Strategy<Value = Bytes> {
    let numbers =
        (0..31_u32, prop_oneof![Just(0.999), 0.01..0.99]).prop_flat_map(|(bits, valid)| {
            prop::collection::vec(
                prop::option::weighted(valid, -(1 << bits)..1_i32 << bits),
                1..600,
            )
        });
    let texts = prop::collection::vec(prop::option::of("[aé€]{0,9}|.{120,140}"), 1..40);
    (numbers, texts, generate_properties()).prop_map(|(numbers, texts, properties)| {
        write_file(&create_batch(&numbers, &texts), properties)
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn scan_returns_the_values_of_the_reference_reader(
        file in generate_file(),
        batch_size in 1..200_usize,
        modulus in prop_oneof![1..4_i64, 10..30_i64, 50..200_i64],
        has_stripes: bool,
    ) {
        check_scan(file, batch_size, modulus, has_stripes);
    }

    #[test]
    fn corrupt_pages_give_an_error_or_valid_arrays(file in generate_file(), changes: [(prop::sample::Index, u8); 3]) {
        let read_schema = ParquetReadSchema::new(read_parquet_footer(&file).unwrap().into(), &[]).unwrap();
        let mut corrupt = file.to_vec();
        for (index, byte) in changes {
            *index.get_mut(&mut corrupt) = byte;
        }
        let scan = ParquetScan {
            row_groups: RowGroupSelection::list_in_split(&read_schema.metadata, &(0..u64::MAX)),
            columns: (KEY_INDEX..read_schema.schema.fields().len()).map(|it| ParquetColumn::Field(vec![it])).collect(),
            filters: Vec::new(),
            batch_size: 50,
        };
        for batch in scan.start(Arc::new(Bytes::from(corrupt)), read_schema).unwrap().flatten() {
            batch.columns().iter().for_each(|it| it.to_data().validate_full().unwrap());
        }
    }
}

#[test]
fn character_that_spans_two_values_is_invalid() {
    let leaf = parse_schema("message m { required binary s (UTF8); }").column(0);
    let decoder = plain::PlainDecoder::new(&leaf, &DataType::Utf8View).unwrap();
    // The first byte of the second length, 0xa9, completes the character é.
    let mut page = Bytes::from([&b"\x01\0\0\0\xc3\xa9\0\0\0"[..], &[b'a'; 0xa9]].concat());
    let message = decoder.read(&mut page, 2, None).unwrap_err().to_string();
    assert!(message.contains("non UTF-8"), "{message}");
}

#[test]
fn hadoop_lz4_page_of_several_chunks_is_read() {
    check_hadoop_page(Compression::LZ4, lz4_flex::block::compress);
}

/// An LZO1X stream may be one run of literals, with 17 added to its length, and the end marker.
#[test]
fn hadoop_lzo_page_of_several_chunks_is_read() {
    check_hadoop_page(Compression::LZO, |chunk| {
        [&[17 + chunk.len() as u8], chunk, &[0x11, 0, 0]].concat()
    });
}

/// Hadoop's `BlockCompressorStream` writes a block's size, and then each chunk with its compressed size.
fn check_hadoop_page(codec: Compression, compress: fn(&[u8]) -> Vec<u8>) {
    let values = Vec::from_iter(0..1000_i64);
    let plain = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    let mut stored = (plain.len() as u32).to_be_bytes().to_vec();
    for chunk in plain.chunks(230).map(compress) {
        stored.extend((chunk.len() as u32).to_be_bytes().into_iter().chain(chunk));
    }
    let page = Page::DataPage {
        buf: stored.into(),
        num_values: 1000,
        encoding: Encoding::PLAIN,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let mut file = TrackedWrite::new(Vec::new());
    let written = SerializedPageWriter::new(&mut file)
        .write_page(CompressedPage::new(page, plain.len()))
        .unwrap();
    let schema = parse_schema("message m { required int64 n; }");
    let chunk = ColumnChunkMetaData::builder(schema.column(0))
        .set_compression(codec)
        .set_total_compressed_size(written.compressed_size as i64)
        .set_total_uncompressed_size(written.uncompressed_size as i64);
    let group = RowGroupMetaData::builder(Arc::clone(&schema))
        .set_num_rows(1000)
        .add_column_metadata(chunk.build().unwrap());
    let metadata = ParquetMetaData::new(
        FileMetaData::new(1, 1000, None, None, schema, None),
        vec![group.build().unwrap()],
    );
    let reader = Box::new(ParquetReader {
        input: Arc::new(Bytes::from(file.into_inner().unwrap())),
        read_schema: ParquetReadSchema::new(metadata.into(), &[]).unwrap(),
    });
    let batch = reader
        .read(ReadOptions::from_columns(vec![0]))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(
        batch.column(0).as_primitive::<Int64Type>().values(),
        &values[..]
    );
}

fn parse_schema(text: &str) -> Arc<SchemaDescriptor> {
    Arc::new(SchemaDescriptor::new(Arc::new(
        parse_message_type(text).unwrap(),
    )))
}
