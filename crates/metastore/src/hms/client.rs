//! Calls a method from async code, and classifies the reply as a result or an exception.

use std::sync::Arc;
use std::time::{Duration, Instant};

use datafusion_hive_model::{Error, ErrorKind, Result, Table};

use super::connection::Reply;
use super::methods::{ExceptionKind, Method};
use super::pool::ConnectionPool;
use super::settings::Settings;
use super::wire::Struct;
use crate::{ThriftConfig, blocking};

/// The field of a reply that holds a method's result.
pub(super) const RESULT: i16 = 0;

/// The server's response: a reply, or the exception that the method threw.
pub(super) type CallResult = std::result::Result<Struct, ServerException>;

pub(super) struct ServerException {
    pub(super) exception: ExceptionKind,
    /// The server's message.
    pub(super) message: String,
    summary: String,
}

impl From<ServerException> for Error {
    fn from(thrown: ServerException) -> Self {
        let kind = match thrown.exception {
            ExceptionKind::NoSuchObject => ErrorKind::NotFound,
            ExceptionKind::AlreadyExists => ErrorKind::AlreadyExists,
            ExceptionKind::Invalid => ErrorKind::Invalid,
            ExceptionKind::Meta => ErrorKind::Unavailable,
            ExceptionKind::UnknownMethod => ErrorKind::Unsupported,
        };
        // The transaction of a server that lost its database connection may still commit.
        let message = thrown.message.to_ascii_lowercase();
        let is_database_failure = ["jdo", "sql", "timeout", "timed out", "transaction"]
            .iter()
            .any(|word| message.contains(word));
        let error = Self::new(kind, thrown.summary);
        match is_database_failure {
            true => error.with_source(thrown.message),
            false => error.with_source(crate::Rejection(thrown.message)),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Client(pub(super) Arc<ConnectionPool>);

impl Client {
    pub(crate) fn new(config: &ThriftConfig) -> Result<Self> {
        Ok(Self(Arc::new(ConnectionPool::new(Settings::new(config)?))))
    }

    pub(super) fn get_settings(&self) -> &Settings {
        &self.0.settings
    }

    /// Calls `method`, for which every exception is an error.
    pub(super) async fn call_method(&self, method: Method, arguments: Struct) -> Result<Struct> {
        Ok(self.try_call(method, arguments).await??)
    }

    /// Calls `method`, leaving its exceptions to the caller.
    pub(super) async fn try_call(&self, method: Method, arguments: Struct) -> Result<CallResult> {
        self.try_call_with_timeout(self.get_settings().timeout, method, arguments)
            .await
    }

    pub(super) async fn try_call_with_timeout(
        &self,
        timeout: Duration,
        method: Method,
        arguments: Struct,
    ) -> Result<CallResult> {
        let (pool, deadline) = (Arc::clone(&self.0), Instant::now() + timeout);
        let reply = blocking::run_blocking(move || {
            pool.send_request(method.name, &arguments, method.resend, deadline)
        })
        .await?;
        let (exception, message) = match reply {
            Reply::UnknownMethod => (
                ExceptionKind::UnknownMethod,
                "the server lacks this method, which Hive 2.3 and later have".into(),
            ),
            // Thrift reports an undeclared exception as "Internal error", which suggests a client
            // bug.
            Reply::Failed(message) => (
                ExceptionKind::Meta,
                message.replace("Internal error", "the server failed in"),
            ),
            Reply::Returned(body) => match body.0.keys().find(|id| **id > RESULT) {
                Some(id) => {
                    let exception = method
                        .exceptions
                        .get(*id as usize - 1)
                        .unwrap_or(&ExceptionKind::Meta);
                    (*exception, body.get_struct(*id).get_string(1))
                }
                None if method.requires_result && body.get(RESULT).is_none() => {
                    (ExceptionKind::Meta, "the server's reply is empty".into())
                }
                None => return Ok(Ok(body)),
            },
        };
        Ok(Err(ServerException {
            exception,
            message,
            summary: format!("{} rejected {}", self.0, method.name),
        }))
    }

    /// A schema's name for a method that has no catalog argument. Hive 3 takes `@catalog#schema`.
    pub(super) fn qualify_database_name(&self, schema: &str) -> String {
        match self.get_catalog() {
            Some(catalog) => format!("@{catalog}#{schema}"),
            None => schema.to_owned(),
        }
    }

    pub(super) fn get_catalog(&self) -> Option<&str> {
        self.get_settings().catalog.as_deref()
    }

    /// The first two arguments of most methods.
    pub(super) fn build_table_arguments(&self, table: &Table) -> Struct {
        Struct::new()
            .with(1, self.qualify_database_name(&table.schema))
            .with(2, &table.name)
    }

    /// The start of a request struct, which has its catalog in the field `catalog_id`.
    pub(super) fn build_table_request(&self, table: &Table, catalog_id: i16) -> Struct {
        Struct::new()
            .with(1, &table.schema)
            .with(2, &table.name)
            .with_optional(catalog_id, self.get_catalog())
    }
}

/// The arguments of a method that takes one struct.
pub(super) fn wrap_argument(argument: Struct) -> Struct {
    Struct::new().with(1, argument)
}
