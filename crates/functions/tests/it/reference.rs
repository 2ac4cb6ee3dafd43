//! Generates the function reference in `docs/`. With `UPDATE_DOCS=1`, the test rewrites the pages.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use datafusion_expr::{AggregateUDF, Documentation, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion_hive_functions::{COMMON_FUNCTIONS, FunctionSet, HIVE_FUNCTIONS, TRINO_FUNCTIONS};

const COMMON_INTRODUCTION: &str = "# Functions

The default dialect has DataFusion's functions and those below. The [trino](functions-trino.md) and
[hive](functions-hive.md) dialects add their own, which replace any of the same name. Brackets mark optional arguments.";

const TRINO_INTRODUCTION: &str = "# Functions of the trino dialect

These functions give Trino's values, types and errors. A name that is not listed, such as `count`, `array_agg` or `rank`,
is looked up among the [functions of the default dialect](functions.md). Brackets mark optional arguments.

- Regular expressions have Java's syntax.
- Approximate aggregates have Trino's error bounds but not its exact estimates, and are exact for small inputs.
- `reduce_agg(value, initial_state, combine, merge)` is `reduce` over `array_agg`, so it keeps each group in memory.
- Some calls that Trino rejects give an answer: an ambiguous untyped `NULL`, a `char(n)` where Trino needs a `varchar`, and
  comparisons of nested elements that hold NULL. Functions see a `char(n)` as its padded text, so `ltrim` keeps the padding.
- The results of one call for a batch of rows may hold 2 GiB of text or 134,217,728 elements.";

const HIVE_INTRODUCTION: &str = "# Functions of the hive dialect

A name that is not listed is looked up among the [functions of the default dialect](functions.md). Brackets mark
optional arguments.";

fn format_cell(text: &str) -> String {
    Vec::from_iter(text.split_whitespace())
        .join(" ")
        .replace('|', "\\|")
}

/// Names that start with `$` are internal.
fn render_section<F>(
    title: &str,
    functions: &HashMap<String, Arc<F>>,
    get_name: fn(&F) -> &str,
    get_documentation: fn(&F) -> Option<&Documentation>,
) -> String {
    let (mut rows, mut undocumented) = (String::new(), Vec::new());
    for (name, function) in BTreeMap::from_iter(functions) {
        match (get_name(function), get_documentation(function)) {
            _ if name.starts_with('$') => {}
            (own_name, _) if own_name != name => {
                rows += &format!("| `{name}` | The same as `{own_name}`. |\n")
            }
            (_, Some(documentation)) => {
                let (syntax, description) =
                    (&documentation.syntax_example, &documentation.description);
                rows += &format!(
                    "| `{}` | {} |\n",
                    format_cell(syntax),
                    format_cell(description)
                );
            }
            (_, None) => undocumented.push(format!("`{name}`")),
        }
    }
    let mut section = String::new();
    if !rows.is_empty() {
        section += &format!("\n| Function | Description |\n|---|---|\n{rows}");
    }
    if !undocumented.is_empty() {
        section += &format!(
            "\nThese behave as in Spark SQL: {}.\n",
            undocumented.join(", ")
        );
    }
    if section.is_empty() {
        section
    } else {
        format!("\n## {title}\n{section}")
    }
}

fn render_page(introduction: &str, set: &FunctionSet) -> String {
    [
        format!(
            "<!-- Generated from the function registry; see CONTRIBUTING.md. -->\n{introduction}\n"
        ),
        render_section(
            "Scalar functions",
            &set.scalar,
            ScalarUDF::name,
            ScalarUDF::documentation,
        ),
        render_section(
            "Functions that take a lambda",
            &set.higher_order,
            HigherOrderUDF::name,
            HigherOrderUDF::documentation,
        ),
        render_section(
            "Aggregate functions",
            &set.aggregate,
            AggregateUDF::name,
            AggregateUDF::documentation,
        ),
        render_section(
            "Window functions",
            &set.window,
            WindowUDF::name,
            WindowUDF::documentation,
        ),
    ]
    .concat()
}

#[test]
fn function_reference_matches_the_registry() {
    for (file_name, introduction, set) in [
        ("functions.md", COMMON_INTRODUCTION, &COMMON_FUNCTIONS),
        ("functions-trino.md", TRINO_INTRODUCTION, &TRINO_FUNCTIONS),
        ("functions-hive.md", HIVE_INTRODUCTION, &HIVE_FUNCTIONS),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../../docs")
            .join(file_name);
        let expected = render_page(introduction, set);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &expected).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).unwrap() == expected,
            "docs/{file_name} is stale; run `UPDATE_DOCS=1 just test function_reference`"
        );
    }
}
