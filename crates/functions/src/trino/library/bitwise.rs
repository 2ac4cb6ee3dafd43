//! Functions of the bits of integers in two's complement.

use arrow::datatypes::DataType::{self, Int64};
use datafusion_common::{Result, exec_err, plan_err};
use datafusion_expr::ScalarUDF;

use crate::definition::{Definition, define};
use crate::kernel::Parameter::{AnyNumber, Integer};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        define(
            "bit_count(number, bits)",
            "Counts the set bits of a number that is stored in 2 to 64 bits.",
        )
        .with_rows(&[Integer], Int64, |call| call.map_rows(count_bits)),
        create_operator(
            define("bitwise_and(left, right)", "Returns the bitwise AND."),
            |left, right| left & right,
        ),
        create_operator(
            define("bitwise_or(left, right)", "Returns the bitwise OR."),
            |left, right| left | right,
        ),
        create_operator(
            define("bitwise_xor(left, right)", "Returns the bitwise XOR."),
            |left, right| left ^ right,
        ),
        define("bitwise_not(number)", "Inverts every bit.").with_rows(&[Integer], Int64, |call| {
            call.map_rows(|number: i64| Ok(!number))
        }),
        create_shift(
            define(
                "bitwise_left_shift(number, count)",
                "Shifts left within the type of number.",
            ),
            |number, count, _| number.unbounded_shl(count),
        ),
        create_shift(
            define(
                "bitwise_right_shift(number, count)",
                "Shifts right, and fills with zeros.",
            ),
            |number, count, unused_bits| {
                ((number << unused_bits).cast_unsigned() >> unused_bits)
                    .unbounded_shr(count)
                    .cast_signed()
            },
        ),
        create_shift(
            define(
                "bitwise_right_shift_arithmetic(number, count)",
                "Shifts right, and fills with the sign bit.",
            ),
            |number, count, _| number.unbounded_shr(count),
        ),
    ]
}

fn create_operator(definition: Definition, apply: fn(i64, i64) -> i64) -> ScalarUDF {
    definition.with_rows(&[Integer], Int64, move |call| {
        call.map_rows(|(left, right)| Ok(apply(left, right)))
    })
}

/// `shift` takes the number, the count, and how many of 64 bits the number's type lacks.
fn create_shift(definition: Definition, shift: fn(i64, u32, usize) -> i64) -> ScalarUDF {
    let name = definition.name;
    let resolve = move |types: &mut [DataType]| match types[0].is_signed_integer() {
        true => Ok(types[0].clone()),
        false => plan_err!(
            "{name} takes an integer, but the argument has type {}",
            types[0]
        ),
    };
    definition.with_generic_rows(&[AnyNumber, Integer], resolve, move |call| {
        let unused_bits = 64 - 8 * call.return_type.primitive_width().unwrap_or(8);
        call.map_rows(|(number, count): (i64, i64)| {
            // Java takes a negative count modulo 64.
            let count = if count < 0 { count & 63 } else { count.min(64) };
            Ok(shift(number, count as u32, unused_bits) << unused_bits >> unused_bits)
        })
    })
}

fn count_bits((number, bits): (i64, i64)) -> Result<i64> {
    if !(2..=64).contains(&bits) {
        return exec_err!("bits must be between 2 and 64, but is {bits}");
    }
    let shifted = number << (64 - bits);
    if shifted >> (64 - bits) != number {
        return exec_err!("{number} does not fit in {bits} bits");
    }
    Ok(shifted.count_ones().into())
}
