//! Seeded arrays of any type, shaped so that every kind of run occurs.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, Int8Array, ListArray, MapArray, PrimitiveArray,
    RecordBatch, StringArray, StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use arrow_select::nullif::nullif;
use datafusion_hive_model::Field;

pub(super) const SCALARS: &str = "b boolean; i8 tinyint; i16 smallint; i32 int; i64 bigint; f float; \
    d double; small decimal(9,2); wide decimal(38,10); s string; v varchar(40); c char(40); \
    bin binary; day date; at timestamp; instant timestamp with local time zone";
pub(super) const NESTED: &str = "list array<boolean>; pairs map<string,array<double>>; \
    deep array<struct<k:string,inner:struct<n:int,at:timestamp>>>";
pub(super) const UNIONS: &str =
    "u uniontype<int,string,array<bigint>>; us array<uniontype<date,double>>";

pub(super) struct Random(pub(super) u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed ^ mixed >> 31
    }

    pub(super) fn next_below(&mut self, limit: usize) -> usize {
        self.next() as usize % limit
    }

    pub(super) fn generate_batch(&mut self, fields: &[Field], rows: usize) -> RecordBatch {
        let arrays = fields
            .iter()
            .map(|field| self.generate_array(&field.hive_type.to_arrow(), rows));
        super::create_batch(fields, arrays.collect())
    }

    /// Generates constant, arithmetic, increasing, decreasing and random runs, at any magnitude up
    /// to `bits`.
    pub(super) fn generate_integers(&mut self, rows: usize, bits: usize) -> Vec<i64> {
        let mut values = Vec::new();
        while values.len() < rows {
            let start = self.next() as i64 >> (63 - self.next_below(bits));
            let (shape, shift, mut value) = (self.next_below(6), 63 - self.next_below(bits), start);
            let longest = [4, 40, 700][self.next_below(3)];
            for _ in 0..=self.next_below(longest) {
                let noise = (self.next() >> shift) as i64;
                value = match shape {
                    0 => start,
                    1 => value.wrapping_add(shift as i64 - 60),
                    2 => value.wrapping_add(noise),
                    3 => value.wrapping_sub(noise),
                    4 => start.wrapping_add(noise),
                    _ => [i64::MIN, i64::MAX, 0, -1][noise as usize % 4] >> (64 - bits),
                };
                values.push(value << (64 - bits) >> (64 - bits));
            }
        }
        values.truncate(rows);
        values
    }

    /// An array in which no value, some, most or all are NULL.
    fn generate_array(&mut self, data_type: &DataType, rows: usize) -> ArrayRef {
        let percent = [0, 0, 10, 10, 90, 100][self.next_below(6)];
        let hidden = BooleanArray::from_iter((0..rows).map(|_| self.next_below(100) < percent));
        nullif(&self.generate_values(data_type, rows), &hidden).unwrap()
    }

    fn generate_primitive<T: ArrowPrimitiveType>(
        &mut self,
        (data_type, rows): (&DataType, usize),
        bits: usize,
        convert: impl Fn(i64) -> T::Native,
    ) -> ArrayRef {
        let values = self.generate_integers(rows, bits).into_iter().map(convert);
        Arc::new(PrimitiveArray::<T>::from_iter_values(values).with_data_type(data_type.clone()))
    }

    fn generate_values(&mut self, data_type: &DataType, rows: usize) -> ArrayRef {
        let shape = (data_type, rows);
        match data_type {
            DataType::Boolean => Arc::new(BooleanArray::from_iter(
                self.generate_integers(rows, 2).iter().map(|n| n & 1 == 1),
            )),
            DataType::Int8 => self.generate_primitive::<Int8Type>(shape, 8, |n| n as i8),
            DataType::Int16 => self.generate_primitive::<Int16Type>(shape, 16, |n| n as i16),
            DataType::Int32 => self.generate_primitive::<Int32Type>(shape, 32, |n| n as i32),
            DataType::Int64 => self.generate_primitive::<Int64Type>(shape, 64, |n| n),
            DataType::Date32 => self.generate_primitive::<Date32Type>(shape, 21, |n| n as i32),
            DataType::Float32 => {
                self.generate_primitive::<Float32Type>(shape, 32, |n| n as f32 / 8.0)
            }
            DataType::Float64 => {
                self.generate_primitive::<Float64Type>(shape, 64, |n| n as f64 / 3.0)
            }
            DataType::Decimal128(38, _) => {
                self.generate_primitive::<Decimal128Type>(shape, 64, |n| {
                    i128::from(n) * i128::from(n).abs()
                })
            }
            DataType::Decimal128(..) => {
                self.generate_primitive::<Decimal128Type>(shape, 30, i128::from)
            }
            // Negative values avoid the last second of 1969, which ORC cannot represent.
            DataType::Timestamp(..) => {
                self.generate_primitive::<TimestampMicrosecondType>(shape, 53, |n| {
                    if n < 0 { n - 1_000_000 } else { n }
                })
            }
            DataType::List(element) => {
                let (offsets, total) = self.generate_offsets(rows);
                let values = self.generate_array(element.data_type(), total);
                Arc::new(ListArray::new(element.clone(), offsets, values, None))
            }
            DataType::Map(entries, _) => {
                let DataType::Struct(pair) = entries.data_type() else {
                    panic!("a map's entries are structs");
                };
                let (offsets, total) = self.generate_offsets(rows);
                let keys = self.generate_values(pair[0].data_type(), total);
                let columns = vec![keys, self.generate_array(pair[1].data_type(), total)];
                let pairs = StructArray::new(pair.clone(), columns, None);
                Arc::new(MapArray::new(entries.clone(), offsets, pairs, None, false))
            }
            DataType::Struct(fields) => {
                let mut arrays = Vec::from_iter(
                    fields
                        .iter()
                        .map(|field| self.generate_array(field.data_type(), rows)),
                );
                if fields[0].name() == "tag" {
                    let tags =
                        Vec::from_iter((0..rows).map(|_| self.next_below(fields.len() - 1) as i8));
                    for (tag, member) in (0..).zip(&mut arrays[1..]) {
                        let others = BooleanArray::from_iter(tags.iter().map(|&own| own != tag));
                        *member = nullif(member, &others).unwrap();
                    }
                    arrays[0] = Arc::new(Int8Array::from(tags));
                }
                Arc::new(StructArray::new(fields.clone(), arrays, None))
            }
            _ => {
                let distinct = [3, 50, 1 << 40][self.next_below(3)];
                let texts = (0..rows).map(|_| self.next_below(distinct));
                let texts = texts.map(|n| {
                    if n == 0 {
                        String::new()
                    } else {
                        format!("{n:é<0$}", n % 20)
                    }
                });
                arrow_cast::cast(&StringArray::from_iter_values(texts), data_type).unwrap()
            }
        }
    }

    fn generate_offsets(&mut self, rows: usize) -> (OffsetBuffer<i32>, usize) {
        let offsets = OffsetBuffer::from_lengths((0..rows).map(|_| self.next_below(4)));
        let total = offsets[rows] as usize;
        (offsets, total)
    }
}
