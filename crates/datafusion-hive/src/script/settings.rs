//! What each of Hive's settings means here.
//!
//! One that only tunes Hive's engines or optimizer is ignored. One that changes results or output is
//! honoured, accepted with the value that describes the behaviour here, or rejected.

use datafusion::common::config::ExtensionOptions;
use datafusion_hive_model::{Error, Result};

use super::Variables;
use super::default_format::{
    DEFAULT_FORMAT_KEY, MANAGED_FORMAT_KEY, RCFILE_SERDE_KEY, parse_default_format,
    parse_rcfile_serde,
};
use crate::options::HiveOptions;

/// Settings that change results or output, with the only value that is implemented.
const FIXED_SETTINGS: &str = "
    hive.allow.udf.load.on.demand=false hive.compat=0.12 hive.default.nulls.last=false
    hive.enforce.bucketing=true hive.enforce.sorting=true hive.error.on.empty.partition=false
    hive.exec.default.partition.name=__HIVE_DEFAULT_PARTITION__ hive.exec.drop.ignorenonexistent=true
    hive.exec.dynamic.partition=true hive.exec.dynamic.partition.mode=nonstrict hive.exec.orc.default.compress=snappy
    hive.exec.schema.evolution=true hive.groupby.orderby.position.alias=true hive.groupby.position.alias=true
    hive.int.timestamp.conversion.in.seconds=false hive.local.time.zone=utc hive.mapred.mode=nonstrict
    hive.mapred.supports.subdirectories=true hive.orderby.position.alias=true hive.strict.checks.bucketing=false
    hive.strict.checks.cartesian.product=false hive.strict.checks.large.query=false hive.strict.checks.orderby.no.limit=false
    hive.strict.checks.type.safety=false hive.strict.timestamp.conversion=false
    hive.insert.into.multilevel.dirs=true hive.metastore.disallow.incompatible.col.type.changes=true
    hive.security.authorization.enabled=false hive.test.mode=false
    hive.typecheck.on.insert=true mapred.input.dir.recursive=true mapreduce.input.fileinputformat.input.dir.recursive=true
    orc.compress=snappy orc.force.positional.evolution=false parquet.column.index.access=false parquet.compression=snappy";

/// The prefixes after `hive.` of the settings that change no result.
const TUNING_PREFIXES: &str = "
    auto.convert. auto.progress. blobstore. cbo. cli. compute. convert.join. correlation. enforce.bucketmapjoin enforce.sortmergebucketmapjoin
    exec.check.crossproducts exec.compress.intermediate exec.copyfile. exec.counters. exec.input.listing. exec.job. exec.local.scratchdir
    exec.max. exec.mode.local. exec.orc.split. exec.orc.zerocopy exec.parallel exec.rcfile. exec.reducers. exec.scratchdir exec.show.
    exec.stagingdir exec.submit exec.tasklog. execution. explain. fetch.task. fileformat.check groupby.limit. groupby.mapaggr. groupby.skewindata
    hashtable. ignore.mapjoin.hint index. input.format intermediate.compression. jobname. join. limit. llap. load.dynamic.partitions. lock. log.
    map. mapjoin. mapred.local. mapred.reduce. merge. metastore.batch. metastore.client. metastore.try.direct.sql msck. multigroupby. mv.files.
    new.job. optimize. orc.cache. orc.compute. orc.splits. outerjoin. ppd. prewarm. query.name query.results.cache. querylog.
    remove.orderby. resultset. root.logger server2.logging. session. skewjoin. smbjoin. spark. stats. support.concurrency tez. transpose. variable.
    analyze.stmt. entity.capture. exec.infer.bucket.sort materializedview.rewriting query.result.fileformat txn.manager vectorized.";

/// The prefixes of other settings that say how to reach storage or how to read and write files.
const REJECTED_PREFIXES: [&str; 7] = [
    "avro.",
    "fs.",
    "hive.",
    "orc.",
    "parquet.",
    "serialization.",
    "textinputformat.",
];

pub(super) const QUOTED_IDENTIFIERS_KEY: &str = "hive.support.quoted.identifiers";
const COMPRESSION_SWITCH: &str = "hive.exec.compress.output";
const CODEC_KEYS: [&str; 2] = [
    "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compression.codec",
];

/// Applies the setting `key`, which `variables` has already. Returns whether it is a session property.
pub(super) fn apply_setting(
    key: &str,
    value: &str,
    variables: &Variables,
    options: &mut HiveOptions,
) -> Result<bool> {
    let (key, value) = (key.to_ascii_lowercase(), value.trim_matches(['\'', '"']));
    let hive_key = key.strip_prefix("hive.");
    if let Some(property) =
        hive_key.filter(|_| options.entries().iter().any(|entry| entry.key == key))
    {
        return options.assign(property, Some(value)).map(|()| true);
    }
    let fixed_value = FIXED_SETTINGS
        .split_whitespace()
        .find_map(|entry| entry.strip_prefix(key.as_str())?.strip_prefix('='));
    match (key.as_str(), fixed_value) {
        (_, Some(fixed)) if fixed.eq_ignore_ascii_case(value) => {}
        (_, Some(fixed)) => {
            return Err(Error::unsupported(format!(
                "{key}={value} is not supported; only {fixed} is"
            )));
        }
        ("hive.strict.checks.no.partition.filter", _) => {
            options.assign("query_partition_filter_required", Some(value))?
        }
        (DEFAULT_FORMAT_KEY | MANAGED_FORMAT_KEY, _) => _ = parse_default_format(&key, value)?,
        (QUOTED_IDENTIFIERS_KEY, _) if ["column", "none"].contains(&&*value.to_lowercase()) => {}
        (RCFILE_SERDE_KEY, _) => _ = parse_rcfile_serde(value)?,
        (COMPRESSION_SWITCH, _) => apply_compression(&CODEC_KEYS, variables, options)?,
        (codec_key, _) if CODEC_KEYS.contains(&codec_key) => {
            apply_compression(&[codec_key], variables, options)?
        }
        _ if hive_key.is_some_and(|name| {
            TUNING_PREFIXES
                .split_whitespace()
                .any(|prefix| name.starts_with(prefix))
        }) => {}
        // The value may be a credential, so the error leaves it out.
        _ if REJECTED_PREFIXES
            .iter()
            .any(|prefix| key.starts_with(prefix)) =>
        {
            return Err(Error::unsupported(format!("the setting {key} is not supported, and may change results if it were ignored"))
                .with_help("SHOW SESSION lists the session properties; storage is configured in the catalog file"));
        }
        _ => {}
    }
    Ok(false)
}

/// Sets `compression_codec` from Hive's switch and the first of `codec_keys` that has a value.
fn apply_compression(
    codec_keys: &[&str],
    variables: &Variables,
    options: &mut HiveOptions,
) -> Result<()> {
    let Some(switch) = variables.get_setting(COMPRESSION_SWITCH) else {
        return Ok(());
    };
    let class = codec_keys
        .iter()
        .find_map(|key| variables.get_setting(key))
        .unwrap_or("DefaultCodec");
    let codec = match class.rsplit('.').next() {
        _ if !switch.eq_ignore_ascii_case("true") => "DEFAULT",
        Some("GzipCodec" | "DefaultCodec" | "DeflateCodec") => "GZIP",
        Some("SnappyCodec") => "SNAPPY",
        Some("Lz4Codec") => "LZ4",
        Some("ZStandardCodec") => "ZSTD",
        _ => {
            return Err(Error::unsupported(format!(
                "writing with the codec {class} is not supported"
            )));
        }
    };
    options.assign("compression_codec", Some(codec))
}
