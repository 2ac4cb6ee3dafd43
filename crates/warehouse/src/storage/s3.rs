//! The settings of one S3 bucket: its region and where its credentials come from.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use object_store::aws::{
    AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, resolve_bucket_region,
};
use object_store::{ClientConfigKey, ClientOptions, CredentialProvider, Result};
use tokio::sync::Mutex;

use super::connect::{StorageOptions, http};

/// Credentials are renewed this long before they expire.
const RENEWAL_MARGIN: Duration = Duration::from_secs(300);

pub(super) async fn create_builder(
    bucket: &str,
    options: &StorageOptions,
) -> Result<AmazonS3Builder> {
    let settings: Vec<(Key, &str)> = http::parse_settings(options).collect();
    let given = |expected: Key| settings.iter().any(|(key, _)| *key == expected);
    // The environment must not mix its session token or endpoint into the catalog's own.
    let overridden = |key: &Key| match key {
        Key::Token => given(Key::AccessKeyId),
        Key::S3Endpoint => given(Key::Endpoint),
        _ => false,
    };
    let environment = std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_str()?.to_ascii_lowercase();
        let key: Key = name.starts_with("aws_").then(|| name.parse().ok())??;
        (!overridden(&key)).then_some((key, value.into_string().ok()?))
    });
    let mut builder = environment
        .chain(settings.iter().map(|(key, value)| (*key, (*value).into())))
        .fold(AmazonS3Builder::new(), |b, (k, v)| b.with_config(k, v))
        .with_bucket_name(bucket);

    let endpoint = (builder.get_config_value(&Key::S3Endpoint))
        .or_else(|| builder.get_config_value(&Key::Endpoint));
    match endpoint {
        Some(endpoint) if endpoint.starts_with("http://") => {
            if !given(Key::Client(ClientConfigKey::AllowHttp)) {
                builder = builder.with_allow_http(true);
            }
        }
        Some(_) => {}
        None => builder = with_bucket_region(builder, bucket).await?,
    }

    let has_keys = builder.get_config_value(&Key::AccessKeyId).is_some();
    let names_a_source = [
        Key::WebIdentityTokenFile,
        Key::ContainerCredentialsRelativeUri,
        Key::ContainerCredentialsFullUri,
        Key::MetadataEndpoint,
    ];
    if has_keys || names_a_source.into_iter().any(given) {
        return Ok(builder);
    }
    // The chain is only asked when a request is signed, so never with `aws_skip_signature`.
    let region = builder.get_config_value(&Key::Region);
    Ok(builder.with_credentials(Arc::new(CredentialChain {
        region: region.unwrap_or_else(|| "us-east-1".into()),
        current: Mutex::default(),
    })))
}

/// Asks AWS where the bucket is, since one catalog's buckets may be in several regions. Where
/// the global endpoint cannot be reached, as in a private network, the configured region holds.
async fn with_bucket_region(builder: AmazonS3Builder, bucket: &str) -> Result<AmazonS3Builder> {
    let mut client = ClientOptions::new().with_timeout(Duration::from_secs(3));
    for key in [ClientConfigKey::ProxyUrl, ClientConfigKey::ProxyExcludes] {
        if let Some(value) = builder.get_config_value(&Key::Client(key)) {
            client = client.with_config(key, value);
        }
    }
    match resolve_bucket_region(bucket, &client).await {
        Ok(region) => Ok(builder.with_region(region)),
        Err(_) if builder.get_config_value(&Key::Region).is_some() => Ok(builder),
        Err(cause) => Err(object_store::Error::Generic {
            store: "S3",
            source: format!("cannot find the bucket's region, so set aws_region: {cause}").into(),
        }),
    }
}

/// AWS's standard chain: profiles, SSO, roles, containers and instances.
#[derive(Debug)]
struct CredentialChain {
    region: String,
    current: Mutex<Option<Credentials>>,
}

#[async_trait]
impl CredentialProvider for CredentialChain {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let soon = SystemTime::now() + RENEWAL_MARGIN;
        let fresh = |held: &Credentials| held.expiry().is_none_or(|expiry| expiry > soon);
        let credentials = match current.take().filter(fresh) {
            Some(held) => held,
            None => {
                let region = aws_config::Region::new(self.region.clone());
                let chain = DefaultCredentialsChain::builder().region(region);
                let found = chain.build().await.provide_credentials().await;
                found.map_err(|cause| object_store::Error::Generic {
                    store: "S3",
                    source: format!(
                        "no AWS credentials (for a public bucket set aws_skip_signature): {cause}"
                    )
                    .into(),
                })?
            }
        };
        let credentials = current.insert(credentials);
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().into(),
            secret_key: credentials.secret_access_key().into(),
            token: credentials.session_token().map(Into::into),
        }))
    }
}
