//! Calling models' providers.

mod body;
mod call;
mod decisions;
mod endpoint;
mod reply;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use reqwest::Url;

use crate::api::ApiKey;
use crate::model::{Code, Driver, Error, Result, limits};
use endpoint::{failed, malformed, message_of};

pub use call::{Connections, OnText};
pub use endpoint::ModelEndpoint;
pub use reply::Reply;

/// Below the minute of silence after which many proxies and clients give up.
const RUN_TIMEOUT: NonZeroU32 = NonZeroU32::new(50).unwrap();
const RUNS_PER_TOKEN: NonZeroUsize = NonZeroUsize::new(8).unwrap();

#[derive(Clone, Debug, clap::Args)]
#[group(id = "providers")]
pub struct Settings {
    /// The secret that seals providers' keys [default: secret.key in the data folder, made at the first start]
    #[arg(long, env = "PROMPTD_SECRET_KEY_FILE", value_name = "FILE")]
    pub secret_key_file: Option<PathBuf>,
    /// How long one call to a model may take, retries included
    #[arg(long, env = "PROMPTD_RUN_TIMEOUT", default_value_t = RUN_TIMEOUT, value_name = "SECONDS")]
    pub run_timeout: NonZeroU32,
    /// How many calls to models one token may have under way
    #[arg(long, env = "PROMPTD_RUNS_PER_TOKEN", default_value_t = RUNS_PER_TOKEN, value_name = "COUNT")]
    pub runs_per_token: NonZeroUsize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { secret_key_file: None, run_timeout: RUN_TIMEOUT, runs_per_token: RUNS_PER_TOKEN }
    }
}

/// One spelling of a provider's address. No error repeats it, since it may hold a password.
pub fn address(driver: Driver, given: Option<&str>) -> Result<String> {
    let invalid = |message: &str| Error::new(Code::InvalidField, message).in_field("base_url");
    let text = given.or(driver.default_address()).ok_or_else(|| invalid("this driver needs an address"))?;
    limits::check_size("the address", text.len(), limits::PROVIDER_FIELD_BYTES)?;
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("the address must be like http://127.0.0.1:11434/v1"))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(invalid("the address is stored in the clear, so it takes no user, password, query or fragment"));
    }
    Ok(url.as_str().trim_end_matches('/').into())
}

/// A key without the white space around it, if a header can carry it.
pub fn checked_key(ApiKey(key): &ApiKey) -> Result<ApiKey> {
    let key = key.trim();
    limits::check_size("the key", key.len(), limits::PROVIDER_FIELD_BYTES)?;
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::new(Code::InvalidField, "a key is printable ASCII, without spaces").in_field("api_key"));
    }
    Ok(ApiKey(key.into()))
}
