//! XPath 1.0 functions. Empty XML or an empty path gives NULL, and malformed XML is an error.

use arrow::array::ArrayRef;
use arrow::datatypes::DataType::{self, *};
use datafusion_common::{Result, exec_datafusion_err, exec_err};
use datafusion_expr::ScalarUDF;
use sxd_xpath::nodeset::Node;
use sxd_xpath::{Context, Factory, Value, XPath};

use super::cast::wrap_integer;
use crate::call::Call;
use crate::collection::create_list_type;
use crate::definition::{Definition, define};
use crate::output::{Output, TextBuilder};

/// The XPath library recurses once for each level of a document or an expression.
const MAX_DEPTH: usize = 200;
const MAX_PATH_LENGTH: usize = 2000;

pub(super) fn create_functions() -> Vec<ScalarUDF> {
    let create_integer = |syntax, target: DataType| {
        create_scalar(
            define(
                syntax,
                "Evaluates an XPath expression as an integer. Text that is not a number gives 0.",
            ),
            target.clone(),
            move |value| match target {
                Int64 => value.number() as i64,
                _ => wrap_integer((value.number() as i32).into(), &target),
            },
        )
    };
    vec![
        define(
            "xpath(xml, path)",
            "Returns the values of the text and attribute nodes that an XPath expression selects.",
        )
        .with_converted_rows([Utf8View], create_list_type(Utf8View), list_node_values),
        create_scalar(
            define(
                "xpath_string(xml, path)",
                "Evaluates an XPath expression as a string.",
            ),
            Utf8View,
            |value| value.string(),
        ),
        create_scalar(
            define(
                "xpath_boolean(xml, path)",
                "Evaluates an XPath expression as a boolean.",
            ),
            Boolean,
            |value| value.boolean(),
        ),
        create_scalar(
            define(
                "xpath_double(xml, path)",
                "Evaluates an XPath expression as a double.",
            )
            .with_alias("xpath_number"),
            Float64,
            |value| value.number(),
        ),
        create_scalar(
            define(
                "xpath_float(xml, path)",
                "Evaluates an XPath expression as a float.",
            ),
            Float32,
            |value| value.number(),
        ),
        create_integer("xpath_long(xml, path)", Int64),
        create_integer("xpath_int(xml, path)", Int32),
        create_integer("xpath_short(xml, path)", Int16),
    ]
}

fn create_scalar<R: Output>(
    definition: Definition,
    return_type: DataType,
    convert: impl Fn(&Value) -> R + Send + Sync + 'static,
) -> ScalarUDF {
    definition.with_converted_rows([Utf8View], return_type, move |call| {
        let mut evaluator = Evaluator::default();
        call.map_rows(|(xml, path)| evaluator.evaluate(xml, path, |value| Ok(convert(value))))
    })
}

fn list_node_values(call: &Call) -> Result<ArrayRef> {
    let (mut evaluator, mut texts) = (Evaluator::default(), TextBuilder::new(call));
    let layout = call.build_layout(|(xml, path)| {
        evaluator.evaluate(xml, path, |value| {
            let Value::Nodeset(nodes) = value else {
                return exec_err!("the path '{path:.200}' does not select nodes");
            };
            for node in nodes.document_order() {
                if !matches!(node, Node::Root(_) | Node::Element(_)) {
                    texts.append(Some(&node.string_value()))?;
                }
            }
            Ok(texts.get_count())
        })
    })?;
    layout.assemble(&call.return_type, &[texts.finish()])
}

/// Keeps the last compiled path, which cannot be shared between threads.
#[derive(Default)]
struct Evaluator<'a>(Option<(&'a str, XPath)>);

impl<'a> Evaluator<'a> {
    fn evaluate<R>(
        &mut self,
        xml: &str,
        path: &'a str,
        convert: impl FnOnce(&Value) -> Result<R>,
    ) -> Result<Option<R>> {
        if xml.is_empty() || path.is_empty() {
            return Ok(None);
        }
        let compiled = match self.0.take() {
            Some((known, compiled)) if known == path => compiled,
            _ => compile_path(path)?,
        };
        let (_, compiled) = self.0.insert((path, compiled));
        if measure_depth(xml) > MAX_DEPTH {
            return exec_err!("the XML is nested more than {MAX_DEPTH} levels deep");
        }
        let package = sxd_document::parser::parse(xml)
            .map_err(|cause| exec_datafusion_err!("the XML '{xml:.200}' is malformed: {cause}"))?;
        let document = package.as_document();
        let value = compiled.evaluate(&Context::new(), document.root());
        convert(&value.map_err(|cause| {
            exec_datafusion_err!("cannot evaluate the path '{path:.200}': {cause}")
        })?)
        .map(Some)
    }
}

fn compile_path(path: &str) -> Result<XPath> {
    // The library panics on a namespace prefix that is not bound, and Hive binds none.
    let unquoted: String = path.split(['\'', '"']).step_by(2).collect();
    if path.len() > MAX_PATH_LENGTH
        || path.matches(['(', '[']).count() > MAX_DEPTH / 4
        || unquoted.replace("::", "").contains(':')
    {
        return exec_err!(
            "the path '{path:.200}' is too complex or has a namespace prefix, which is not supported"
        );
    }
    match Factory::new().build(path) {
        Ok(Some(compiled)) => Ok(compiled),
        Ok(None) => exec_err!("the path is blank"),
        Err(cause) => exec_err!("the path '{path:.200}' is invalid: {cause}"),
    }
}

fn measure_depth(xml: &str) -> usize {
    let (mut depth, mut max_depth) = (0_usize, 0);
    for pair in xml.as_bytes().windows(2) {
        match pair {
            b"</" | b"/>" => depth = depth.saturating_sub(1),
            [b'<', next] if !matches!(next, b'!' | b'?') => depth += 1,
            _ => {}
        }
        max_depth = max_depth.max(depth);
    }
    max_depth
}
