//! Detects from its name and first bytes that a file is not in a table's format.

use std::sync::Arc;

use datafusion_hive_model::{ErrorKind, Result, StorageDescriptor};

use crate::DataFile;
use crate::commit::has_commit_tag;

/// The number of bytes of a file that are examined.
const HEADER_SIZE: u64 = 64;

/// A word of an input format's class, its files' extension, and the bytes that they may start with.
const CONTAINERS: [(&str, &str, &[&[u8]]); 5] = [
    ("Parquet", "parquet", &[b"PAR1", b"PARE"]),
    ("Orc", "orc", &[b"ORC"]),
    ("Avro", "avro", &[b"Obj\x01"]),
    ("SequenceFile", "seq", &[b"SEQ"]),
    ("RCFile", "rc", &[b"RCF\x01", b"SEQ"]),
];

/// The first bytes of common binary files that are never table data.
const BINARY_SIGNATURES: [&[u8]; 7] = [
    b"%PDF-",
    b"\x89PNG",
    b"\xFF\xD8\xFF",
    b"GIF89a",
    b"PK\x03\x04",
    b"\x7FELF",
    b"SQLite format 3\0",
];

/// The extensions of source code, configuration and documents, all of which a text table can read.
const DOCUMENT_EXTENSIONS: &str = "avsc bat c cc cfg class conf cpp cs css doc docx gif go h hpp \
    hql htm html ini ipynb jar java jpeg jpg js kt lock md pdf php pl png ppt pptx properties py r \
    rb rs rst scala sh sql sqlite svg swift tar tex tgz toml ts xls xlsx yaml yml zip";

const COMPRESSION_EXTENSIONS: &str = "bz2 deflate gz lz4 lzo snappy xz zst zstd";

fn has_extension(name: &str, extensions: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        (extensions.split(' ')).any(|known| known.eq_ignore_ascii_case(extension))
    })
}

/// Whether `name` is that of source code or a document.
pub(crate) fn has_document_extension(name: &str) -> bool {
    has_extension(name, DOCUMENT_EXTENSIONS)
}

/// Whether `file` may have one of `formats`, or any data format if there is none.
pub(crate) async fn is_in_format(
    file: &DataFile,
    formats: &[Arc<StorageDescriptor>],
) -> Result<bool> {
    let name = file.location.name();
    if has_document_extension(name) && !has_commit_tag(name) {
        return Ok(false);
    }
    // A matching extension saves a request, and lets a corrupt data file be deleted.
    let is_named_for = |storage: &Arc<StorageDescriptor>| match find_container(storage) {
        Some((extension, _)) => has_extension(name, extension),
        None => has_extension(name, COMPRESSION_EXTENSIONS),
    };
    if formats.is_empty() || file.meta.size == 0 || formats.iter().any(is_named_for) {
        return Ok(true);
    }
    let header = match file.read_range(0..file.meta.size.min(HEADER_SIZE)).await {
        Ok(header) => header,
        // A commit deletes only the version of a file that was listed.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Conflict) => {
            return Ok(true);
        }
        Err(error) => return Err(error.context(format!("cannot read {}", file.location))),
    };
    Ok(formats.iter().any(|storage| {
        matches_signature(&header, storage)
            && (!storage.serde.ends_with("JsonSerDe")
                || find_container(storage).is_some()
                || has_extension(name, "json jsonl ndjson")
                || may_be_json(&header))
    }))
}

fn find_container(storage: &StorageDescriptor) -> Option<(&'static str, &'static [&'static [u8]])> {
    (CONTAINERS.into_iter())
        .find(|(word, ..)| storage.input_format.contains(word))
        .map(|(_, extension, signatures)| (extension, signatures))
}

/// Whether a file that starts with `header` may have the input format of `storage`.
pub(crate) fn matches_signature(header: &[u8], storage: &StorageDescriptor) -> bool {
    let starts_with_any = |signatures: &[&[u8]]| signatures.iter().any(|s| header.starts_with(s));
    if let Some((_, signatures)) = find_container(storage) {
        return starts_with_any(signatures);
    }
    // Text may start with a word such as ORCHID, but not with control bytes after it.
    let is_binary = (header.iter()).any(|byte| matches!(byte, 0 | 4..=8 | 0x11..=0x15));
    let is_container = (CONTAINERS.iter()).any(|(.., signatures)| starts_with_any(signatures));
    !(is_binary && is_container || starts_with_any(&BINARY_SIGNATURES))
}

fn may_be_json(header: &[u8]) -> bool {
    let text = header.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(header);
    matches!(text.trim_ascii_start().first(), None | Some(b'{' | b'['))
}
