//! How handlers' arguments are read from a request and their results written, and how both are described.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Operation;
use crate::api::Written;
use crate::model::{Code, Error, ErrorKind, Problem, Result, json};

pub const REVISION: HeaderName = HeaderName::from_static("promptd-revision");

/// A request whose body has been read.
pub struct Received<'a> {
    pub parts: &'a Parts,
    pub body: &'a [u8],
    /// The path as the route gave it, with its `{parameters}`.
    pub route: &'a str,
}

pub trait Input: Sized + Send + 'static {
    fn read(request: &Received) -> Result<Self>;
    fn describe(operation: &mut Operation);
}

pub trait Output: Send + 'static {
    fn write(self) -> Response;
    fn describe(operation: &mut Operation);
}

pub struct Query<T>(pub T);
/// As an input, the body. As an output, 200 with this body.
pub struct Json<T>(pub T);
/// The route's one `{parameter}`.
pub struct Id(pub String);

/// The answer to a write: its header names the write's own revision, and it is 201 if something was created.
pub struct Wrote<T> {
    pub body: T,
    pub revision: u64,
    pub created: bool,
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Query<T> {
    fn read(request: &Received) -> Result<Self> {
        let query = request.parts.uri.query().unwrap_or_default();
        serde_urlencoded::from_str(query)
            .map(Self)
            .map_err(|error| Error::new(Code::InvalidQuery, format!("in the query: {error}")))
    }

    fn describe(operation: &mut Operation) {
        operation.query::<T>();
    }
}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Json<T> {
    fn read(request: &Received) -> Result<Self> {
        json::parse(request.body).map(Self)
    }

    fn describe(operation: &mut Operation) {
        operation.body::<T>();
    }
}

impl Input for Id {
    fn read(request: &Received) -> Result<Self> {
        let start = request.route.find('{').expect("the route has a parameter");
        let rest = &request.parts.uri.path()[start..];
        let takes_slashes = request.route[start..].starts_with("{*");
        let segment = rest.split_once('/').filter(|_| !takes_slashes).map_or(rest, |(segment, _)| segment);
        let decoded = percent_encoding::percent_decode_str(segment).decode_utf8();
        decoded.map(Cow::into_owned).map(Self).map_err(|_| Error::new(Code::InvalidPath, "the path is not UTF-8"))
    }

    fn describe(operation: &mut Operation) {
        operation.path_parameter();
    }
}

impl<A: Input, B: Input> Input for (A, B) {
    fn read(request: &Received) -> Result<Self> {
        Ok((A::read(request)?, B::read(request)?))
    }

    fn describe(operation: &mut Operation) {
        A::describe(operation);
        B::describe(operation);
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Output for Json<T> {
    fn write(self) -> Response {
        json_response(serde_json::to_vec(&self.0).expect("answers have only string keys"))
    }

    fn describe(operation: &mut Operation) {
        operation.answer::<T>(200, "Done");
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Output for Wrote<T> {
    fn write(self) -> Response {
        let mut response = Json(self.body).write();
        *response.status_mut() = if self.created { StatusCode::CREATED } else { StatusCode::OK };
        response.headers_mut().insert(REVISION, self.revision.into());
        response
    }

    fn describe(operation: &mut Operation) {
        operation.header("Idempotency-Key", "A retry with the same key, within 24 hours, gets the first answer.");
        operation.answer::<T>(200, "Done");
        operation.answer::<T>(201, "Created");
    }
}

pub fn typed_response(media_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    // Room for all that is added later, by hyper too.
    response.headers_mut().reserve(6);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    response
}

pub fn json_response(body: impl Into<Body>) -> Response {
    typed_response("application/json", body)
}

/// Gives a response the status of `error`, and the headers that go with that status.
pub fn failed(error: &Error, mut response: Response) -> Response {
    *response.status_mut() = StatusCode::from_u16(error.kind.status()).expect("each kind has a valid status");
    let header = match error.kind {
        ErrorKind::Unauthenticated => Some((WWW_AUTHENTICATE, "Bearer")),
        ErrorKind::Busy | ErrorKind::Unavailable => Some((RETRY_AFTER, "1")),
        _ => None,
    };
    response.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub fn problem(error: &Error) -> Response {
    let body = serde_json::to_vec(&Problem::from(error)).expect("a problem has only string keys");
    failed(error, typed_response("application/problem+json", body))
}

/// The answer to a write that a policy can turn into a proposal, which is 202.
pub struct Governed<T> {
    pub wrote: Wrote<T>,
    pub is_proposed: bool,
}

impl From<Written> for Governed<Written> {
    fn from(body: Written) -> Self {
        Self { is_proposed: body.proposal.is_some(), wrote: body.into() }
    }
}

impl<T: Serialize + JsonSchema + Send + 'static> Output for Governed<T> {
    fn write(self) -> Response {
        let mut response = self.wrote.write();
        if self.is_proposed {
            *response.status_mut() = StatusCode::ACCEPTED;
        }
        response
    }

    fn describe(operation: &mut Operation) {
        Wrote::<T>::describe(operation);
        operation.answer::<T>(202, "It waits for approval, as this `proposal`");
    }
}

impl From<Written> for Wrote<Written> {
    fn from(body: Written) -> Self {
        Self { revision: body.revision, created: false, body }
    }
}
