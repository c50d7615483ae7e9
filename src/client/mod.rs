//! Calling a daemon over HTTP.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::{Error, ErrorKind, Problem, Result};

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
    // Loading the system's certificates takes longer than a whole request.
    if url.scheme() == "https" { builder } else { builder.tls_certs_only([]) }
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
        Err(response.json::<Problem>().await.map_or_else(foreign, Error::from))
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

/// An error and what lies under it, where the real cause usually is.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
