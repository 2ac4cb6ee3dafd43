//! The `hbase` section of a catalog file, and the table properties that override it.

use std::str::FromStr;
use std::time::Duration;

use datafusion_hive_model::{Error, Result, Table};
use serde::{Deserialize, Serialize};

use crate::client::{Address, Cluster};

const DEFAULT_PORT: u16 = 2181;
const DEFAULT_TIMEOUT_SECONDS: u64 = 25;
const MAX_TIMEOUT_SECONDS: u64 = 86_400;

/// The connection settings of HBase.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HBaseConfig {
    /// ZooKeeper's servers, each `host` or `host:port`, separated by commas.
    pub zookeeper_quorum: Option<String>,
    /// The port of the servers that name none; 2181 by default.
    pub zookeeper_port: Option<u16>,
    /// HBase's node in ZooKeeper; `/hbase` by default.
    pub znode_parent: Option<String>,
    /// The name that HBase checks permissions for; by default the login name.
    pub user: Option<String>,
    /// How long a read may go without progress, retries included; 25 by default.
    pub timeout_seconds: Option<u64>,
}

/// A table's properties. `TBLPROPERTIES` override `SERDEPROPERTIES`, as in Hive.
#[derive(Clone, Copy)]
pub(crate) struct Properties<'a>(pub(crate) &'a Table);

impl<'a> Properties<'a> {
    pub(crate) fn get(self, key: &str) -> Option<&'a str> {
        let serde_parameter = || self.0.storage.serde_parameters.get(key).map(String::as_str);
        self.0.get_parameter(key).or_else(serde_parameter)
    }

    pub(crate) fn get_flag(self, key: &str) -> Option<bool> {
        Some(self.get(key)?.eq_ignore_ascii_case("true"))
    }

    pub(crate) fn parse_number<T: FromStr>(self, key: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            let invalid = |_| Error::invalid(format!("'{text}' is not a valid number for {key}"));
            text.trim().parse().map_err(invalid)
        };
        self.get(key).map(parse).transpose()
    }

    /// The table's name as `hbase:meta` stores it.
    pub(crate) fn get_table_name(self) -> Result<String> {
        let name = match (self.get("hbase.table.name"), self.0.schema.as_str()) {
            (Some(name), _) => name.strip_prefix("default:").unwrap_or(name).to_owned(),
            (None, "default") => self.0.name.to_lowercase(),
            (None, _) => self.0.get_full_name().to_lowercase(),
        };
        let is_legal = |c: char| c.is_alphanumeric() || "_-.".contains(c);
        let mut parts = name.splitn(2, ':');
        if parts.all(|part| !part.is_empty() && part.chars().all(is_legal)) {
            return Ok(name);
        }
        Err(
            Error::invalid(format!("'{name}' is not a valid HBase table name"))
                .with_help("set hbase.table.name to 'table' or 'namespace:table'"),
        )
    }
}

impl HBaseConfig {
    /// The cluster of a table with these properties. Its quorum is empty if none is named.
    pub(crate) fn resolve_cluster(&self, properties: Properties) -> Result<Cluster> {
        let authentication = properties.get("hbase.security.authentication");
        if let Some(kind) = authentication.filter(|kind| !kind.eq_ignore_ascii_case("simple")) {
            return Err(Error::unsupported(format!(
                "hbase.security.authentication = {kind} is not supported"
            )));
        }
        let port = properties.parse_number("hbase.zookeeper.property.clientPort")?;
        let port = port.or(self.zookeeper_port).unwrap_or(DEFAULT_PORT);
        let quorum = properties.get("hbase.zookeeper.quorum");
        let quorum = quorum.or(self.zookeeper_quorum.as_deref()).unwrap_or("");
        let servers = quorum.split(',').map(str::trim).filter(|s| !s.is_empty());
        let parse = |server| {
            Address::parse(server, port).ok_or_else(|| {
                Error::invalid(format!(
                    "a ZooKeeper server must have the form host or host:2181, not {server}"
                ))
            })
        };
        let parent = properties.get("zookeeper.znode.parent");
        let parent = parent.or(self.znode_parent.as_deref()).unwrap_or("/hbase");
        if !parent.starts_with('/') {
            return Err(Error::invalid(format!(
                "HBase's parent znode must start with a slash, but is '{parent}'"
            )));
        }
        let seconds = self.timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        if !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds) {
            return Err(Error::invalid(format!(
                "hbase.timeout_seconds must be from 1 to {MAX_TIMEOUT_SECONDS}, not {seconds}"
            )));
        }
        let login = || {
            let mut names = ["HADOOP_USER_NAME", "USER", "USERNAME"].into_iter();
            names.find_map(|name| std::env::var(name).ok().filter(|user| !user.is_empty()))
        };
        Ok(Cluster {
            quorum: servers.map(parse).collect::<Result<_>>()?,
            znode_parent: parent.trim_end_matches('/').to_owned(),
            user: (self.user.clone().or_else(login)).unwrap_or_else(|| "anonymous".into()),
            timeout: Duration::from_secs(seconds),
        })
    }
}
