//! The locations of files and directories.
//!
//! A location is not a URL, though it looks like one. Hive stores paths raw, so `a=x%2Fy` is a
//! directory with a percent sign in its name, and nothing here is ever decoded.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use datafusion_hive_model::{Error, Result};
use object_store::path::Path;

const LOCAL: &str = "file://";

/// The location of a file or directory. `Display` keeps the original scheme and has no trailing
/// slash.
///
/// Equivalent forms are equal: `/a`, `file:/a` and `file:///a`, or `s3`, `s3a` and `s3n`.
#[derive(Clone)]
pub struct Location {
    origin: Arc<Origin>,
    path: Path,
}

struct Origin {
    prefix: String,
    store_url: String,
}

impl Location {
    /// Reads a path or a URI. A relative path starts at the current directory. As in Hadoop's
    /// `Path`, doubled slashes, `.` and `..` are resolved in the text.
    ///
    /// # Errors
    /// If the text is empty, or holds a control character or a password.
    pub fn parse(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = split_scheme(text) else {
            let absolute = std::path::absolute(text).map_err(|cause| {
                create_invalid_location_error(text, "the text is not a path").with_source(cause)
            })?;
            return Self::new("", LOCAL.into(), &absolute.to_string_lossy());
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        if (authority.split_once('@')).is_some_and(|(user, _)| user.contains(':')) {
            return Err(Error::invalid("a location must not contain a password")
                .with_help("put credentials under `storage` in the catalog file"));
        }
        let store_url = match scheme.to_ascii_lowercase().as_str() {
            "file" if matches!(authority, "" | "localhost") => LOCAL.into(),
            "file" => {
                return Err(create_invalid_location_error(
                    text,
                    "a local path starts with file:///",
                ));
            }
            "s3" | "s3a" | "s3n" => format!("s3://{authority}"),
            "abfs" | "abfss" => format!("abfss://{authority}"),
            other => format!("{other}://{authority}"),
        };
        Self::new(&text[..text.len() - path.len()], store_url, path)
    }

    fn new(prefix: &str, store_url: String, path: &str) -> Result<Self> {
        let mut segments = Vec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                name => segments.push(name),
            }
        }
        let path = Path::parse(segments.join("/")).map_err(|_| {
            create_invalid_location_error(path, "the path contains a control character")
        })?;
        let origin = Arc::new(Origin {
            prefix: prefix.into(),
            store_url,
        });
        Ok(Self { origin, path })
    }

    /// The location of `relative`, one or more names with slashes between them, under this
    /// directory.
    ///
    /// # Errors
    /// If a name is empty, `.` or `..`, so the result never leaves this directory.
    pub fn join(&self, relative: &str) -> Result<Self> {
        let separator = if self.path.is_root() { "" } else { "/" };
        let whole = !relative.is_empty() && !relative.starts_with('/') && !relative.ends_with('/');
        match Path::parse([self.path.as_ref(), separator, relative].concat()) {
            Ok(path) if whole => Ok(self.with_path(path)),
            _ => Err(Error::invalid(format!(
                "{relative:?} is not a path under {self}: a path segment is empty, `.` or `..`, \
                 or contains a control character"
            ))),
        }
    }

    /// Another path in the same store.
    #[must_use]
    pub fn with_path(&self, path: Path) -> Self {
        let origin = Arc::clone(&self.origin);
        Self { origin, path }
    }

    /// The same location with a scheme, which other engines need to distinguish a local path from
    /// HDFS.
    #[must_use]
    pub fn to_qualified(&self) -> Self {
        let mut qualified = self.clone();
        if self.origin.prefix.is_empty() {
            qualified.origin = Arc::new(Origin {
                prefix: LOCAL.into(),
                store_url: LOCAL.into(),
            });
        }
        qualified
    }

    /// The directory that holds this.
    pub fn parent(&self) -> Option<Self> {
        self.path.parent().map(|path| self.with_path(path))
    }

    /// The last name in the path.
    pub fn name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    /// Whether `other` is this directory or lies under it.
    pub fn contains(&self, other: &Self) -> bool {
        self.get_relative_path(other).is_some()
    }

    /// Whether either location contains the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// The path from this directory down to `other`, if it contains it.
    pub fn get_relative_path<'a>(&self, other: &'a Self) -> Option<&'a str> {
        let rest = other.path.as_ref().strip_prefix(self.path.as_ref())?;
        if self.store_url() != other.store_url() {
            None
        } else if rest.is_empty() || self.path.is_root() {
            Some(rest)
        } else {
            rest.strip_prefix('/')
        }
    }

    /// The canonical URL of the store: `file://`, `s3://bucket` or `hdfs://host:port`.
    pub fn store_url(&self) -> &str {
        &self.origin.store_url
    }

    /// The path within the store.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this is on local disk.
    pub fn is_local(&self) -> bool {
        self.store_url() == LOCAL
    }

    /// The path on local disk, if it is there.
    pub fn local_path(&self) -> Option<PathBuf> {
        (self.is_local()).then(|| ["/", self.path.as_ref()].concat().into())
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '-');
    text.split_once(':').filter(|(scheme, rest)| {
        !scheme.is_empty() && scheme.chars().all(is_scheme) && rest.starts_with('/')
    })
}

fn create_invalid_location_error(text: &str, cause: &str) -> Error {
    Error::invalid(format!("{text:?} is not a valid location: {cause}"))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.origin.prefix, self.path)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.store_url() == other.store_url()
    }
}

impl Eq for Location {}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.path.hash(state);
    }
}
