//! Recovers the message of an executor's error, which Ballista forwards as `Debug` text.

use std::sync::LazyLock;

use regex::Regex;

/// Matches the `message` field of our error, or else the innermost variant of DataFusion's or Arrow's.
static CAUSE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let text = r#""((?:[^"\\]|\\.)*)""#;
    Regex::new(&format!(r"message: {text}|\((\w+)(?:\({text}|[,)])")).ok()
});

/// Returns the cause of a failed task in `report`, or `report` itself if it has another form.
pub(super) fn extract_error_message(report: &str) -> String {
    let error = report.split_once("execution error: ").unwrap_or_default().1;
    let Some(cause) = CAUSE.as_ref().and_then(|pattern| pattern.captures(error)) else {
        return report.trim_end().into();
    };
    let text = cause
        .get(1)
        .or(cause.get(3))
        .map_or("", |text| text.as_str());
    // `Debug` and JSON escape quotes, backslashes and line breaks alike.
    let text = serde_json::from_str(&format!("\"{text}\"")).unwrap_or_else(|_| text.to_owned());
    match cause.get(2).map(|variant| variant.as_str()) {
        Some("DivideByZero") => "Divide by zero error".into(),
        Some("ArithmeticOverflow") => format!("Arithmetic overflow: {text}"),
        Some(variant) if text.is_empty() => variant.into(),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::error::ArrowError;
    use datafusion::error::DataFusionError;
    use datafusion_hive_model::Error;

    use super::extract_error_message;
    use crate::error::to_datafusion_error;

    #[test]
    fn a_remote_error_has_the_text_of_the_local_error() {
        for error in [
            ArrowError::DivideByZero.into(),
            ArrowError::ArithmeticOverflow("1 + 2".into()).into(),
            ArrowError::CastError("cannot cast \"a\\b\" (x)".into()).into(),
            DataFusionError::Execution("two\nlines".into()),
            to_datafusion_error(Error::unavailable("the file \"a\" is missing")),
        ] {
            let message = extract_error_message(&format!(
                "Task failed due to runtime execution error: DataFusionError(Shared({error:?}))"
            ));
            assert!(message.len() > 8, "{message}");
            assert!(error.strip_backtrace().ends_with(&message), "{message}");
        }
    }
}
