//! Seeded random batches, made with Arrow's own constructors.

use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Schema;
use datafusion_hive_model::HiveType;

use super::*;

pub(super) const ALL_TYPES: [&str; 18] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal(7,2)",
    "decimal(38,10)",
    "string",
    "varchar(40)",
    "binary",
    "date",
    "timestamp",
    "array<struct<a:timestamp,b:array<string>,c:decimal(20,3)>>",
    "map<string,map<int,binary>>",
    "struct<a:int,b:int,c:int,d:int,e:float,f:double,g:smallint,h:boolean,i:date,j:string>",
    "array<uniontype<int,string,array<bigint>>>",
];

pub(super) struct Random {
    state: u64,
    /// The fragments from which strings are generated.
    fragments: &'static [&'static str],
    /// Whether to generate values that text cannot represent, such as an array of one NULL.
    has_edge_cases: bool,
}

impl Random {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            state: seed,
            fragments: &[
                "a",
                "é",
                "🐝",
                ",",
                "\\",
                "\n",
                "\r",
                "\x01",
                "\x02",
                "0123456789",
            ],
            has_edge_cases: false,
        }
    }

    pub(super) fn with_edge_cases(seed: u64) -> Self {
        Self {
            state: seed,
            fragments: &[
                "", "n", "N", "\\", "|", "1", ":", "\n", "\x02", "\x03", "\u{feff}",
            ],
            has_edge_cases: true,
        }
    }

    /// SplitMix64.
    fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ mixed >> 31
    }

    pub(super) fn next_below(&mut self, bound: usize) -> usize {
        self.next() as usize % bound
    }

    /// Of any sign and number of digits.
    fn generate_number(&mut self) -> i64 {
        self.next() as i64 >> self.next_below(64)
    }

    fn generate_string(&mut self) -> String {
        let fragments = self.fragments;
        (0..self.next_below(4))
            .map(|_| fragments[self.next_below(fragments.len())])
            .collect()
    }

    pub(super) fn generate_batch(&mut self, table: &TestTable, rows: usize) -> RecordBatch {
        let fields: Vec<_> = table.fields.iter().map(Field::to_arrow).collect();
        let columns = table.fields.iter().map(|field| {
            let array = self
                .generate_array(&field.hive_type, rows + 1)
                .slice(1, rows);
            arrow_cast::cast(&array, &field.hive_type.to_arrow()).unwrap()
        });
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns.collect()).unwrap()
    }

    fn generate_values<T, A>(&mut self, len: usize, make: impl Fn(&mut Self) -> T) -> Arc<A>
    where
        A: FromIterator<Option<T>>,
    {
        Arc::new(
            (0..len)
                .map(|_| (self.next_below(6) > 0).then(|| make(self)))
                .collect(),
        )
    }

    fn generate_array(&mut self, hive_type: &HiveType, len: usize) -> ArrayRef {
        match hive_type {
            HiveType::Boolean => {
                self.generate_values::<_, BooleanArray>(len, |r| r.next_below(2) == 0)
            }
            HiveType::TinyInt => {
                self.generate_values::<_, Int8Array>(len, |r| r.generate_number() as i8)
            }
            HiveType::SmallInt => {
                self.generate_values::<_, Int16Array>(len, |r| r.generate_number() as i16)
            }
            HiveType::Int => {
                self.generate_values::<_, Int32Array>(len, |r| r.generate_number() as i32)
            }
            HiveType::BigInt => self.generate_values::<_, Int64Array>(len, Self::generate_number),
            HiveType::Float => {
                self.generate_values::<_, Float32Array>(len, |r| f32::from_bits(r.next() as u32))
            }
            HiveType::Double => {
                self.generate_values::<_, Float64Array>(len, |r| r.generate_number() as f64 / 1e5)
            }
            &HiveType::Decimal { precision, scale } => {
                let limit = 10_i128.pow(precision.into());
                let digits = |r: &mut Self| {
                    i128::from(r.generate_number()) * i128::from(r.generate_number()) % limit
                };
                let array = (*self.generate_values::<_, Decimal128Array>(len, digits)).clone();
                Arc::new(
                    array
                        .with_precision_and_scale(precision, scale as i8)
                        .unwrap(),
                )
            }
            HiveType::Binary => {
                self.generate_values::<_, BinaryArray>(len, |r| r.generate_string() + "\0")
            }
            HiveType::Date => self
                .generate_values::<_, Date32Array>(len, |r| (r.generate_number() % 700_000) as i32),
            HiveType::Timestamp(_) => {
                self.generate_values::<_, TimestampMicrosecondArray>(len, |r| {
                    r.generate_number() % 60_000_000_000 * 1_000_000
                        + r.generate_number() % 1000 * 10_i64.pow(r.next_below(7) as u32)
                })
            }
            scalar if scalar.is_scalar() => {
                self.generate_values::<_, StringArray>(len, Self::generate_string)
            }
            nested => self.generate_nested(nested, len),
        }
    }

    fn generate_nested(&mut self, hive_type: &HiveType, len: usize) -> ArrayRef {
        let nulls: Option<NullBuffer> = Some((0..len).map(|_| self.next_below(6) > 0).collect());
        let sizes = if self.has_edge_cases {
            [0, 1, 1, 2]
        } else {
            [0, 2, 3, 9]
        };
        let offsets =
            OffsetBuffer::<i32>::from_lengths((0..len).map(|_| sizes[self.next_below(4)]));
        let entries = offsets[len] as usize;
        match (hive_type, hive_type.to_arrow()) {
            (HiveType::Array(element), DataType::List(field)) => Arc::new(ListArray::new(
                field,
                offsets,
                self.generate_array(element, entries),
                nulls,
            )),
            (HiveType::Map(_, value), DataType::Map(field, _)) => {
                let DataType::Struct(pair) = field.data_type().clone() else {
                    panic!("a map's entries are structs");
                };
                let keys = Int32Array::from_iter_values(0..entries as i32);
                let keys = arrow_cast::cast(&keys, pair[0].data_type()).unwrap();
                let entries =
                    StructArray::new(pair, vec![keys, self.generate_array(value, entries)], None);
                Arc::new(MapArray::new(field, offsets, entries, nulls, false))
            }
            (HiveType::Struct(named), DataType::Struct(fields)) => {
                let arrays = named
                    .iter()
                    .map(|(_, inner)| self.generate_array(inner, len));
                Arc::new(StructArray::new(fields, arrays.collect(), nulls))
            }
            (HiveType::Union(members), DataType::Struct(fields)) => {
                let tags: Vec<_> = (0..len)
                    .map(|_| self.next_below(members.len()) as i8)
                    .collect();
                let mut arrays: Vec<ArrayRef> = vec![Arc::new(Int8Array::from(tags.clone()))];
                for (member, inner) in (0..).zip(members) {
                    let others: Vec<_> = tags.iter().map(|&tag| tag != member).collect();
                    let array = self.generate_array(inner, len);
                    arrays.push(arrow_select::nullif::nullif(&array, &others.into()).unwrap());
                }
                Arc::new(StructArray::new(fields, arrays, nulls))
            }
            _ => panic!("{hive_type} is not nested"),
        }
    }
}
