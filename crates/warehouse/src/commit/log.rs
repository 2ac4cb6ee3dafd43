//! The commit log. Each commit has a numbered version, made of files that are created only once.
//!
//! | File | Meaning |
//! |---|---|
//! | `N.claim` | a writer holds commit version N |
//! | `N.intent` | the changes that the writer will make |
//! | `N.outcome` | committed or aborted; the first process to create it decides |
//! | `N.WRITER.committed`, `.aborted`, `.released` | the version has ended, and N+1 may be claimed |

use std::collections::BTreeMap;

use bytes::Bytes;
use datafusion_hive_model::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::STATE_DIRECTORY;
use super::intent::Intent;
use crate::storage::ignore_not_found;
use crate::{Location, StorageRegistry};

const FORMAT_VERSION: u32 = 1;

/// The number of ended commit versions whose intents are retained for concurrent readers.
pub(super) const RETAINED_VERSION_COUNT: u64 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum CommitDecision {
    /// The version was released before any intent was recorded.
    Released,
    Committed,
    Aborted,
}

impl CommitDecision {
    fn as_suffix(self) -> &'static str {
        match self {
            Self::Released => "released",
            Self::Committed => "committed",
            Self::Aborted => "aborted",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    content: T,
}

/// The files of one commit version that a listing showed.
#[derive(Debug, Default)]
pub(super) struct VersionEntries {
    pub(super) names: Vec<String>,
    pub(super) has_intent: bool,
    pub(super) has_outcome: bool,
    /// The final decision and the id of the writer that owned the version.
    pub(super) end_marker: Option<(CommitDecision, String)>,
}

/// One listing of the log.
#[derive(Debug, Default)]
pub(super) struct LogState(pub(super) BTreeMap<u64, VersionEntries>);

impl LogState {
    pub(super) fn get_latest_version(&self) -> u64 {
        self.0.keys().next_back().copied().unwrap_or_default()
    }

    /// Returns the commit version that is in progress. Only the latest can be.
    pub(super) fn get_open_version(&self) -> Option<(u64, &VersionEntries)> {
        let (number, entries) = self.0.last_key_value()?;
        entries.end_marker.is_none().then_some((*number, entries))
    }

    pub(super) fn is_open(&self, number: u64) -> bool {
        self.get_open_version()
            .is_some_and(|(open, _)| open == number)
    }

    /// The last commit version that has ended.
    pub(super) fn get_last_ended_version(&self) -> u64 {
        self.get_latest_version() - u64::from(self.get_open_version().is_some())
    }

    pub(super) fn get_final_decision(&self, number: u64) -> Option<CommitDecision> {
        Some(self.0.get(&number)?.end_marker.as_ref()?.0)
    }

    /// Returns the aborted commit versions and their writers, which may still publish files.
    pub(super) fn list_aborted(&self) -> impl Iterator<Item = (u64, &str)> {
        self.0
            .iter()
            .filter_map(|(number, entries)| match &entries.end_marker {
                Some((CommitDecision::Aborted, writer)) => Some((*number, writer.as_str())),
                _ => None,
            })
    }

    /// Whether every commit version after `position` is still in the log.
    pub(super) fn retains_versions_after(&self, position: u64) -> bool {
        (position..position + RETAINED_VERSION_COUNT).contains(&self.get_latest_version())
    }
}

/// Formats the tag that identifies one commit attempt. No tag is a substring of another.
pub(super) fn format_commit_tag(writer: &str, number: u64) -> String {
    format!("{writer}_{number}s")
}

/// Parses the commit version from the tag in the file name `name`.
pub(super) fn parse_commit_version(name: &str) -> Option<u64> {
    let mut numbers = name
        .split('_')
        .skip(1)
        .filter_map(|part| part.split_once('s'));
    numbers.find_map(|(number, _)| number.parse().ok())
}

#[derive(Clone)]
pub(super) struct CommitLog {
    stores: StorageRegistry,
    directory: Location,
}

impl CommitLog {
    pub(super) fn new(stores: &StorageRegistry, root: &Location) -> Result<Self> {
        Ok(Self {
            stores: stores.clone(),
            directory: root.join(STATE_DIRECTORY)?.join("log")?,
        })
    }

    pub(super) async fn read_state(&self) -> Result<LogState> {
        let mut state = LogState::default();
        for name in self.stores.list_names(&self.directory, false).await? {
            let Some((Ok(number @ 1..), kind)) = (name.split_once('.'))
                .map(|(number, kind)| (number.parse::<u64>(), kind))
                .filter(|(number, _)| number.as_ref().is_ok_and(|n| *n < u64::MAX / 2))
            else {
                continue;
            };
            let entries = state.0.entry(number).or_default();
            entries.has_intent |= kind == "intent";
            entries.has_outcome |= kind == "outcome";
            if let Some((writer, suffix)) = kind.split_once('.') {
                let ends = [
                    CommitDecision::Released,
                    CommitDecision::Committed,
                    CommitDecision::Aborted,
                ];
                let end = ends.into_iter().find(|end| end.as_suffix() == suffix);
                entries.end_marker =
                    (entries.end_marker.take()).max(end.map(|end| (end, writer.into())));
            }
            entries.names.push(name);
        }
        Ok(state)
    }

    fn get_entry_location(&self, number: u64, kind: &str) -> Result<Location> {
        self.directory.join(&format!("{number:010}.{kind}"))
    }

    /// Creates `N.claim`, `N.intent` or `N.outcome`, unless it exists.
    pub(super) async fn create_entry(
        &self,
        number: u64,
        kind: &str,
        content: &(impl Serialize + Sync),
    ) -> Result<()> {
        let version = FORMAT_VERSION;
        let json = serde_json::to_vec(&Versioned { version, content })
            .map_err(|cause| Error::invalid("cannot encode a log entry").with_source(cause))?;
        (self
            .stores
            .create(&self.get_entry_location(number, kind)?, json.into()))
        .await
    }

    pub(super) async fn read_entry<T: DeserializeOwned>(
        &self,
        number: u64,
        kind: &str,
    ) -> Result<Option<T>> {
        let file = self.get_entry_location(number, kind)?;
        let Some(json) = ignore_not_found(self.stores.read(&file).await)? else {
            return Ok(None);
        };
        let to_corrupt_error = |cause| {
            Error::corrupt(format!("commit log entry {file} is corrupt")).with_source(cause)
        };
        let head: Versioned<serde::de::IgnoredAny> =
            serde_json::from_slice(&json).map_err(to_corrupt_error)?;
        if head.version != FORMAT_VERSION {
            let version = head.version;
            return Err(Error::unsupported(format!(
                "version {version} of {file} is not supported"
            ))
            .with_help("a newer release wrote to this table, so upgrade"));
        }
        let entry: Versioned<T> = serde_json::from_slice(&json).map_err(to_corrupt_error)?;
        Ok(Some(entry.content))
    }

    pub(super) async fn read_intent(&self, number: u64) -> Result<Option<Intent>> {
        self.read_entry(number, "intent").await
    }

    /// Proposes `proposed_decision` for version `number`. Returns the effective decision, and
    /// whether the version is still open.
    pub(super) async fn propose_decision(
        &self,
        number: u64,
        proposed_decision: CommitDecision,
    ) -> Result<(Option<CommitDecision>, bool)> {
        let decided = match self
            .create_entry(number, "outcome", &proposed_decision)
            .await
        {
            Ok(()) => Ok(Some(proposed_decision)),
            Err(error) => match self.read_entry(number, "outcome").await? {
                None => Err(error),
                found => Ok(found),
            },
        };
        // Once a commit version has ended its outcome is pruned, and creating it again proves
        // nothing.
        let mut state = self.read_state().await?;
        if state.is_open(number) {
            return Ok((decided?, true));
        }
        if state.get_final_decision(number).is_none() {
            // The listing may have passed the end marker's name just before it was created.
            state = self.read_state().await?;
        }
        Ok((state.get_final_decision(number), false))
    }

    pub(super) async fn write_end_marker(
        &self,
        number: u64,
        writer: &str,
        outcome: CommitDecision,
    ) -> Result<()> {
        let file = self.get_entry_location(number, &format!("{writer}.{}", outcome.as_suffix()))?;
        self.stores.put(&file, Bytes::new()).await
    }

    pub(super) async fn delete_entries<'a>(
        &self,
        names: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        let files = names.into_iter().map(|name| self.directory.join(name));
        let files = files.collect::<Result<Vec<_>>>()?;
        self.stores.delete(&files).await
    }
}
