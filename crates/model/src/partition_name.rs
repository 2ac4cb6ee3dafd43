//! Converts between partition values and names such as `dt=2024-03-01/city=a%2Fb`.
//!
//! The escaping follows Hive's `FileUtils.escapePathName`, which is not URL encoding: `+` is a
//! plus sign, and a `%` without two hex digits stays as it is. A name is not a location: the
//! metastore may place a partition anywhere.

use crate::Column;

/// The value of a partition key that is NULL or empty.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A key or value as it appears in a directory name.
pub fn escape_path_name(text: &str) -> String {
    if text.is_empty() {
        return DEFAULT_PARTITION.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_ascii_control() || "\"#%'*/:=?\\[]^{".contains(c) {
            escaped += &format!("%{:02X}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// The reverse of [`escape_path_name`]. As in Hive, `%XX` is one character and not a UTF-8 byte.
pub fn unescape_path_name(text: &str) -> String {
    let mut parts = text.split('%');
    let mut unescaped = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let digits = part.get(..2).filter(|digits| !digits.starts_with('+'));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(code) => {
                unescaped.push(code.into());
                unescaped += &part[2..];
            }
            None => {
                unescaped.push('%');
                unescaped += part;
            }
        }
    }
    unescaped
}

/// The name of the partition with these unescaped `values`, or of a directory above it when there
/// are fewer values than keys.
pub fn format_partition_name(keys: &[Column], values: &[impl AsRef<str>]) -> String {
    let directory = |(key, value): (&Column, &str)| {
        let key = escape_path_name(&key.name.to_lowercase());
        format!("{key}={}", escape_path_name(value))
    };
    let pairs = keys.iter().zip(values.iter().map(AsRef::as_ref));
    pairs.map(directory).collect::<Vec<_>>().join("/")
}

/// The unescaped key, in its original case, and value of one directory name such as `city=a%2Fb`.
pub fn parse_partition_directory(directory: &str) -> Option<(String, String)> {
    let (key, value) = directory.split_once('=')?;
    (!key.is_empty() && !value.is_empty())
        .then(|| (unescape_path_name(key), unescape_path_name(value)))
}

/// The unescaped values in `name`, if it names exactly `keys`, in order and ignoring case.
pub fn parse_partition_name(keys: &[Column], name: &str) -> Option<Vec<String>> {
    let mut directories = name.split_terminator('/');
    let values = keys.iter().map(|key| {
        let (found, value) = parse_partition_directory(directories.next()?)?;
        (found.to_lowercase() == key.name.to_lowercase()).then_some(value)
    });
    let values = values.collect::<Option<_>>()?;
    directories.next().is_none().then_some(values)
}
