//! Calling a daemon over HTTP.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseByteStream;

use crate::api::audit::{EventFilter, FollowEvents};
use crate::api::{CommitView, Cursor};
use crate::model::{Error, ErrorKind, Object, Problem, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A feed sends a comment every 15 s, so this long a silence is a dead connection.
const READ_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    url: Url,
}

/// A client for `url` that follows no redirect, which could carry a secret elsewhere.
pub fn http_client(url: &Url) -> reqwest::ClientBuilder {
    // An error means that one is installed already.
    #[expect(deprecated, reason = "async-nats is built on ring too, and the other provider needs cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT);
    // A proxy from the environment would be handed secrets that were meant to stay on this machine.
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Loading the system's certificates takes longer than a whole request.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

impl Remote {
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let invalid = |what: String| Error::malformed("invalid_setting", what);
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| invalid("the daemon's address must be like http://127.0.0.1:7420".into()))?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.trim()))
            .map_err(|_| invalid("the token is not valid".into()))?;
        bearer.set_sensitive(true);
        let builder = http_client(&url)
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .read_timeout(READ_TIMEOUT);
        Ok(Self { http: builder.build().map_err(|error| invalid(causes(&error)))?, url })
    }

    /// `segments` are escaped, so an id cannot change the route.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(segments);
        self.http.request(method, url)
    }

    /// Sends a request. An answer that is not a success becomes the daemon's own error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let foreign = |_| {
            Error::new(
                ErrorKind::from_status(status.as_u16()),
                "unexpected_answer",
                format!("{} answered {status}", self.origin()),
            )
        };
        Err(response.json::<Problem>().await.map_or_else(foreign, with_place))
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.send(request).await?.json().await.map_err(|error| self.unreachable(error))
    }

    /// `GET /v1/{route}`.
    pub async fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        self.fetch(self.request(Method::GET, &["v1", route]).query(query)).await
    }

    /// `POST /v1/{route}`.
    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.fetch(self.request(Method::POST, &["v1", route]).json(body)).await
    }

    /// The items of `GET /v1/{route}`, page after page until there are `enough` or no more.
    pub async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &impl Serialize,
        enough: usize,
    ) -> Result<Vec<T>> {
        let (mut query, mut items) = (json!(query), Vec::new());
        loop {
            let mut page: Object = self.get(route, &query).await?;
            let mut take = |key| page.swap_remove(key).unwrap_or_default();
            items.extend(serde_json::from_value::<Vec<T>>(take(route)).map_err(|error| self.unexpected(&error))?);
            match take("next") {
                next if next == Value::Null || items.len() >= enough => return Ok(items),
                next => query["after"] = next,
            }
        }
    }

    /// The commits past `after`, until the connection ends. To go on, call it with the last one's place.
    pub async fn watch(&self, after: &Cursor) -> Result<BoxStream<'_, Result<CommitView>>> {
        self.watch_where(after, EventFilter::default()).await
    }

    /// As `watch`, with only the events that pass `filter`.
    pub async fn watch_where(&self, after: &Cursor, filter: EventFilter) -> Result<BoxStream<'_, Result<CommitView>>> {
        let query = FollowEvents { after: Some(after.clone()), filter };
        let request = self.request(Method::GET, &["v1", "watch"]).query(&query);
        let events = SseByteStream::new(self.send(request).await?.bytes_stream());
        let data = events.scan((), |(), event| future::ready(event.ok())).filter_map(|event| future::ready(event.data));
        Ok(data.map(|data| serde_json::from_str(&data).map_err(|error| self.unexpected(&error))).boxed())
    }

    fn unexpected(&self, error: &serde_json::Error) -> Error {
        Error::unavailable("unexpected_answer", format!("cannot read the answer of {}: {error}", self.origin()))
    }

    /// Without any password that the address holds.
    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    fn unreachable(&self, error: reqwest::Error) -> Error {
        Error::unavailable(
            "unreachable",
            format!("no answer from promptd at {}: {}", self.origin(), causes(&error.without_url())),
        )
    }
}

/// The daemon's error in its parts again, so that a caller can point it into a file.
fn with_place(mut problem: Problem) -> Error {
    let (place, hint) = (problem.place.clone(), problem.hint.clone());
    let cause = problem.detail.strip_prefix(&format!("{place}: ")).unwrap_or(&problem.detail);
    problem.detail =
        hint.as_ref().and_then(|hint| cause.strip_suffix(&format!(" (hint: {hint})"))).unwrap_or(cause).into();
    let error = place.file.iter().fold(Error::from(problem).at(&place), Error::in_file);
    hint.iter().fold(error, Error::hint)
}

/// An error and what lies under it, where the real cause usually is.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
