//! The names of files in bucketed tables.

/// The patterns of a UUID and of a Trino query id: `x` is a hex digit, `9` a decimal digit and `a`
/// any alphanumeric character.
const UUID: &str = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
const QUERY_ID: &str = "99999999_999999_99999_aaaaa";

/// The bucket information in a file name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BucketFile {
    /// The bucket's number, from 0.
    pub bucket: u32,
    /// Whether this library or Trino made the name, so that the file holds only rows of that
    /// bucket. A name such as `000002_0` proves nothing: LOAD DATA gives it to any file.
    pub trusted: bool,
}

impl BucketFile {
    /// The name, without an extension, of a new file in `bucket`. `uuid` makes it unique, and
    /// `write_id` says which write made it.
    pub fn format_file_name(bucket: u32, uuid: u128, write_id: &str) -> String {
        let mut uuid = format!("{uuid:032x}");
        for (position, _) in UUID.match_indices('-') {
            uuid.insert(position, '-');
        }
        format!("{bucket:06}_0_{uuid}_{write_id}")
    }

    /// Reads a file name of the form `<n>_<digits>...`, `bucket_<n>` or `<query id>_bucket-<n>`.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let found = |bucket, trusted| Some(Self { bucket, trusted });
        if let Some(rest) = strip_pattern_prefix(name, QUERY_ID) {
            return found(
                split_leading_number(rest.strip_prefix("_bucket-")?)?.0,
                true,
            );
        }
        if let Some(rest) = name.strip_prefix("bucket_") {
            return found(split_leading_number(rest)?.0, false);
        }
        let (bucket, rest) = split_leading_number(name)?;
        strip_pattern_prefix(rest, "_9")?;
        let trusted = rest.strip_prefix("_0_").is_some_and(|unique| {
            // Hive adds `_copy_N` when it loads a file whose name is taken.
            strip_pattern_prefix(unique, UUID)
                .or_else(|| strip_pattern_prefix(unique, QUERY_ID))
                .is_some_and(|end| !end.contains("_copy_"))
        });
        found(bucket, trusted)
    }
}

fn split_leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

fn strip_pattern_prefix<'a>(text: &'a str, pattern: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(pattern.len())?;
    let is_match = |(byte, class): (u8, u8)| match class {
        b'x' => byte.is_ascii_hexdigit(),
        b'9' => byte.is_ascii_digit(),
        b'a' => byte.is_ascii_alphanumeric(),
        _ => byte == class,
    };
    start
        .bytes()
        .zip(pattern.bytes())
        .all(is_match)
        .then_some(rest)
}
