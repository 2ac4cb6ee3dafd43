//! A client that can scan HBase, and knows nothing of Hive.
//!
//! ZooKeeper names the server of `hbase:meta`, that table names the server of each region, and
//! every read is the one call `Scan`. The master is never contacted.

mod connection;
mod proto;
mod query;
mod reader;
mod regions;
mod retry;
mod row;
mod scanner;
mod zookeeper;

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::proto::Filter;
pub(crate) use self::query::Query;
pub(crate) use self::reader::SplitReader;
pub use self::regions::Split;
pub(crate) use self::regions::list_splits;
pub(crate) use self::row::Row;

/// The connection settings of one HBase cluster.
#[derive(Debug)]
pub(crate) struct Cluster {
    pub(crate) quorum: Vec<Address>,
    /// Has no trailing slash.
    pub(crate) znode_parent: String,
    pub(crate) user: String,
    pub(crate) timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Address {
    host: String,
    port: u16,
}

impl Address {
    /// Parses `host`, `host:port`, `[ipv6]` or `ipv6:port` with or without the brackets.
    pub(crate) fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (text, default_port),
        };
        let host = host.trim_matches(['[', ']']).to_owned();
        (!host.is_empty() && !host.contains(['/', '@', ' '])).then_some(Self { host, port })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self { host, port } => write!(f, "{host}:{port}"),
        }
    }
}
