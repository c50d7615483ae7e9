//! One daemon's address, and one try at it.

use std::path::Path;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Certificate, Request, Response, Url};

use crate::api::Cursor;
use crate::api::freshness::{CURSOR, STALE};
use crate::client::{causes, http_client, is_loopback};
use crate::model::{Code, Error, ErrorKind, Problem, Result};

/// A feed sends a comment every 15 s, so this long a silence is a dead connection.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// The codes of a 503 that changed nothing.
const NOTHING_DONE: [Code; 7] = [
    Code::Behind,
    Code::ClusterUnavailable,
    Code::CutOff,
    Code::HistoryDiffers,
    Code::NotReady,
    Code::Overloaded,
    Code::UnfitStream,
];

pub struct Node {
    pub http: reqwest::Client,
    pub url: Url,
}

/// What came of one try.
pub struct Attempt {
    pub result: Result<Response>,
    pub delivery: Delivery,
    /// How far the node is, if it is one of a cluster.
    pub cursor: Option<Cursor>,
    /// Says so, if the node is cut off from its cluster.
    pub cut_off: Option<Error>,
}

/// From the least to the most that a caller can learn from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    /// The request did not arrive.
    Unsent,
    /// It may or may not have been done.
    Unknown,
    /// It was not done, for a reason that another node may not have.
    TurnedAway,
    /// The same, as the token may be so new that only other nodes have it.
    UnknownToken,
    Answered,
}

fn invalid(what: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidSetting, what)
}

impl Node {
    /// One for each of the addresses, which commas part.
    pub fn all(addresses: &str, token: &str, ca_file: Option<&Path>) -> Result<Vec<Self>> {
        let mut bearer =
            HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(|_| invalid("the token is not valid"))?;
        bearer.set_sensitive(true);
        let authorities = ca_file.map(authorities).transpose()?;
        let mut nodes = Vec::<Self>::new();
        for address in addresses.split(',') {
            let url = Url::parse(address.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            let url = url.ok_or_else(|| invalid("the daemon's address must be like http://127.0.0.1:7420"))?;
            let build = || {
                let builder = http_client(&url)
                    .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer.clone())]))
                    .read_timeout(READ_TIMEOUT);
                let builder = authorities.iter().fold(builder, |builder, only| builder.tls_certs_only(only.clone()));
                let in_place = |error: Error| ca_file.iter().fold(error, |error, file| error.in_file(file.display()));
                builder.build().map_err(|error| in_place(invalid(causes(&error))))
            };
            // Sharing a client saves loading the system's certificates again.
            let is_alike = |other: &Url| other.scheme() == url.scheme() && is_loopback(other) == is_loopback(&url);
            let http =
                nodes.iter().find(|node| is_alike(&node.url)).map_or_else(build, |node| Ok(node.http.clone()))?;
            nodes.push(Self { http, url });
        }
        Ok(nodes)
    }

    /// The path below which its routes are.
    pub fn base(&self) -> &str {
        self.url.path().strip_suffix('/').unwrap_or(self.url.path())
    }

    pub async fn attempt(&self, request: Request) -> Attempt {
        let response = match self.http.execute(request).await {
            Ok(response) => response,
            Err(error) => {
                let delivery = if error.is_connect() { Delivery::Unsent } else { Delivery::Unknown };
                return Attempt { result: Err(unreachable(&self.url, error)), delivery, cursor: None, cut_off: None };
            }
        };
        let header = |name| response.headers().get(name)?.to_str().ok();
        let cursor = header(CURSOR).and_then(|cursor| cursor.parse().ok());
        let cut_off = header(STALE).and_then(|age| age.parse().ok()).map(|age: u64| {
            let message = format!("promptd at {} has been cut off from its cluster for {age} s", origin(&self.url));
            Error::new(Code::CutOff, message)
        });
        if response.status().is_success() {
            return Attempt { result: Ok(response), delivery: Delivery::Answered, cursor, cut_off };
        }
        let error = refusal(response).await;
        let (error, delivery) = match (error.kind, &error.code, &cut_off) {
            // It cannot know, and a client drops its copy when its token is refused.
            (_, Code::UnknownToken, Some(cut_off)) => {
                let message = format!("{}, and does not know this token", cut_off.message);
                (Error::new(Code::CutOff, message), Delivery::TurnedAway)
            }
            (_, Code::UnknownToken, None) => (error, Delivery::UnknownToken),
            (kind, code, _) if kind == ErrorKind::Busy || NOTHING_DONE.contains(code) => (error, Delivery::TurnedAway),
            (ErrorKind::Unavailable | ErrorKind::Corrupt, ..) | (ErrorKind::Provider, Code::UnexpectedAnswer, _) => {
                (error, Delivery::Unknown)
            }
            _ => (error, Delivery::Answered),
        };
        Attempt { result: Err(error), delivery, cursor, cut_off }
    }
}

fn authorities(file: &Path) -> Result<Vec<Certificate>> {
    let read = || {
        let pem = std::fs::read(file).map_err(|error| invalid(format!("cannot read the CA file: {error}")))?;
        let all = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty());
        all.ok_or_else(|| invalid("the CA file holds no PEM certificate"))
    };
    read().map_err(|error| error.in_file(file.display()))
}

/// The daemon's own error, or else one for whatever stands in front of it.
async fn refusal(response: Response) -> Error {
    let status = response.status();
    let origin = origin(response.url());
    let foreign = |_| {
        Error::new(Code::UnexpectedAnswer, format!("{origin} answered {status}"))
            .with_kind(ErrorKind::from_status(status.as_u16()))
    };
    response.json::<Problem>().await.map_or_else(foreign, with_place)
}

/// The daemon's error in its parts again, so that a caller can point it into a file.
fn with_place(mut problem: Problem) -> Error {
    let place = problem.place.clone();
    let hint = problem.hint.clone();
    let cause = problem.detail.strip_prefix(&format!("{place}: ")).unwrap_or(&problem.detail);
    problem.detail =
        hint.as_ref().and_then(|hint| cause.strip_suffix(&format!(" (hint: {hint})"))).unwrap_or(cause).into();
    let error = place.file.iter().fold(Error::from(problem).at(&place), Error::in_file);
    hint.iter().fold(error, Error::hint)
}

/// Without any password that the address holds.
fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub fn unreachable(url: &Url, error: reqwest::Error) -> Error {
    let message = format!("no answer from promptd at {}: {}", origin(url), causes(&error.without_url()));
    Error::new(Code::Unreachable, message)
}
