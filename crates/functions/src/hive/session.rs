//! Functions that depend on the session or on earlier rows.

use std::sync::LazyLock;

use arrow::datatypes::DataType;
use datafusion_common::{Result, ScalarValue, plan_err};
use datafusion_expr::{
    ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use datafusion_functions::math::expr_fn::random;

use crate::InternalFunction;
use crate::definition::{Definition, compare_by_address, define, describe_function};

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    vec![
        ScalarUDF::new_from_impl(CurrentDatabase {
            definition: define("current_database()", "Returns the name of the current database.").with_alias("current_schema"),
            signature: Signature::nullary(Volatility::Stable),
        }),
        define("current_user()", "Returns the name of the operating system's user.").with_alias("logged_in_user").with_expression(|[]| {
            static USER: LazyLock<String> = LazyLock::new(|| {
                let name = ["HADOOP_USER_NAME", "USER", "USERNAME"].into_iter().find_map(|variable| std::env::var(variable).ok());
                name.unwrap_or_else(|| "anonymous".into())
            });
            lit(USER.as_str())
        }),
        define("rand([seed])", "Returns a random number from 0 to below 1. A seed gives the sequence of Java's `Random`.")
            .into_volatile()
            .with_builder(|arguments| match arguments.first().map(|seed| seed.get_integer_constant()) {
                None => Ok(random()),
                Some(Some(seed)) => Ok(ScalarUDF::from(InternalFunction::SeededRandom(seed.into())).call(Vec::new())),
                Some(None) => plan_err!("the seed of rand must be an integer literal"),
            }),
    ]
}

struct CurrentDatabase {
    definition: Definition,
    signature: Signature,
}

compare_by_address!(CurrentDatabase);

impl ScalarUDFImpl for CurrentDatabase {
    describe_function!(Signature);

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Utf8)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ScalarValue::from(call.config_options.catalog.default_schema.as_str()).into())
    }
}
