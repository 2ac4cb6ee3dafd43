use std::error::Error as _;

use arrow_schema::ArrowError;
use datafusion_hive_model::{Error, ErrorKind};

#[test]
fn an_arrow_error_is_kept_as_the_source() {
    let error = Error::from(ArrowError::DivideByZero);
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(error.source().unwrap().is::<ArrowError>());
}

#[test]
fn a_wrapped_error_keeps_its_kind_and_an_unknown_one_is_unexpected() {
    let get_kind = |source| Error::from(ArrowError::ExternalError(source)).kind();
    assert_eq!(
        get_kind(Error::conflict("commit conflict").into()),
        ErrorKind::Conflict
    );
    assert_eq!(
        get_kind(std::io::Error::other("reset").into()),
        ErrorKind::Unavailable
    );
    assert_eq!(get_kind(std::fmt::Error.into()), ErrorKind::Unexpected);
}
