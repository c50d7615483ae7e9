//! Reading every version from a Langfuse server.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use reqwest::header::RETRY_AFTER;
use reqwest::{Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Report, progress};
use crate::cli::Session;
use crate::client::{causes, http_client};
use crate::model::{Code, Error, ErrorKind, Result, json};
use crate::server::compat::langfuse::wire::{Create, PAGE};

const TIMEOUT: Duration = Duration::from_secs(30);
const FETCHES_AT_ONCE: usize = 4;
/// For a request that is rate limited or meets a server error.
const RETRIES: u32 = 5;
const LONGEST_WAIT_SECONDS: u64 = 60;

/// By name and number. What Langfuse answers for a version is also a request to create it.
pub type Prompts = BTreeMap<String, BTreeMap<u32, Create>>;

pub struct Source {
    http: reqwest::Client,
    url: Url,
    public_key: String,
    secret_key: String,
}

#[derive(Deserialize)]
struct Page {
    data: Vec<Row>,
    meta: Meta,
}

#[derive(Deserialize)]
struct Row {
    name: String,
    versions: BTreeSet<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    total_pages: usize,
}

/// Whether an error is about one item only, so that the import can go on with the next.
pub fn is_final(error: &Error) -> bool {
    use ErrorKind::{Forbidden, Malformed, NotFound, Refused, TooLarge};
    matches!(error.kind, Malformed | Refused | TooLarge | NotFound | Forbidden)
}

impl Source {
    pub fn new(url: &str) -> Result<Self> {
        let invalid = |what: String| Error::new(Code::InvalidSetting, what);
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("Langfuse's address must start with http:// or https://".into()))?;
        let key =
            |name| std::env::var(name).map_err(|_| invalid(format!("set {name} to that key of the Langfuse project")));
        Ok(Self {
            http: http_client(&url).timeout(TIMEOUT).build().map_err(|error| invalid(causes(&error)))?,
            url,
            public_key: key("LANGFUSE_PUBLIC_KEY")?,
            secret_key: key("LANGFUSE_SECRET_KEY")?,
        })
    }

    pub async fn read_all(&self, session: &Session, report: &mut Report) -> Result<Prompts> {
        let mut listed = BTreeMap::new();
        for page in 1_usize.. {
            let Page { data, meta } = self.get(None, json!({"page": page, "limit": PAGE})).await?;
            let is_last = data.is_empty() || page >= meta.total_pages;
            listed.extend(data.into_iter().map(|row| (row.name, row.versions)));
            if is_last {
                break;
            }
        }
        report.prompts = listed.len();
        let mut prompts = Prompts::new();
        for (index, (name, numbers)) in listed.iter().enumerate() {
            progress(session, &format!("Reading {}/{}: {name}", index + 1, listed.len()));
            let fetch = async |number: &u32| {
                (*number, self.get(Some(name), json!({"version": number, "resolve": false})).await)
            };
            let mut fetched = stream::iter(numbers).map(&fetch).buffered(FETCHES_AT_ONCE);
            while let Some((number, version)) = fetched.next().await {
                match version {
                    Ok(version) => drop(prompts.entry(name.clone()).or_default().insert(number, version)),
                    Err(error) if is_final(&error) => report.failed.push(format!("`{name}` version {number}: {error}")),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(prompts)
    }

    async fn get<T: DeserializeOwned>(&self, name: Option<&str>, query: Value) -> Result<T> {
        let mut url = self.url.clone();
        let origin = self.url.origin().ascii_serialization();
        let segments = ["api", "public", "v2", "prompts"].into_iter().chain(name);
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(segments);
        let unreachable = |error: reqwest::Error| {
            Error::new(Code::Unreachable, format!("no answer from {origin}: {}", causes(&error.without_url())))
        };
        let mut retries = 0;
        let response = loop {
            let request = self.http.get(url.clone()).basic_auth(&self.public_key, Some(&self.secret_key)).query(&query);
            let response = request.send().await.map_err(unreachable)?;
            if retries == RETRIES || !(response.status() == 429 || response.status().is_server_error()) {
                break response;
            }
            let seconds = retry_after(&response).unwrap_or(1 << retries).min(LONGEST_WAIT_SECONDS);
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            retries += 1;
        };
        let status = response.status();
        let body = response.bytes().await.map_err(unreachable)?;
        if status.is_success() {
            return json::parse(&body).map_err(|error| error.in_file(format!("the answer of {origin}")));
        }
        let cause = json::parse::<Value>(&body).ok().and_then(|body| Some(format!(": {}", body["message"].as_str()?)));
        let message = format!("{origin} answered {status}{}", cause.unwrap_or_default());
        Err(Error::new(Code::ImportFailed, message).with_kind(ErrorKind::from_status(status.as_u16())))
    }
}

fn retry_after(response: &Response) -> Option<u64> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok()
}
