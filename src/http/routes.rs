//! The route table. Adding a route also describes it, counts it and checks its token.
//!
//! There is no middleware: generic layers cost a third of a resolve.

use std::future::Future;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use tokio_util::sync::CancellationToken;

use super::openapi::{Description, Operation};
use super::wire::{Input, Output, REVISION, Received, problem};
use crate::model::{Error, ErrorKind, Result, limits};
use crate::registry::{Call, Metrics, Registry};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// How an API writes its errors, and describes them.
#[derive(Clone, Copy)]
pub struct ErrorStyle {
    pub write: fn(&Error) -> Response,
    pub describe: fn(&mut Operation),
}

impl ErrorStyle {
    pub const PROBLEMS: Self = Self { write: problem, describe: |operation| operation.problems() };
}

type Authenticate = fn(&Registry, &HeaderMap) -> Result<Call>;

pub struct Routes {
    /// Applies to the routes added from now on.
    pub errors: ErrorStyle,
    authenticate: Authenticate,
    /// Cancelled when the daemon stops, which answers that never end must notice.
    pub stop: CancellationToken,
    pub(super) router: axum::Router<Arc<Registry>>,
    pub(super) description: Description,
    pub(super) requests: Family<Labels<3>, Counter>,
    pub(super) durations: Family<Labels<2>, Histogram, fn() -> Histogram>,
}

/// What one route's requests share.
struct Route {
    path: &'static str,
    errors: ErrorStyle,
    authenticate: Authenticate,
    /// Answers that were fine, the caller's fault, and ours.
    requests: [Counter; 3],
    duration: Histogram,
}

impl Routes {
    pub(super) fn new(stop: CancellationToken) -> Self {
        Self {
            errors: ErrorStyle::PROBLEMS,
            authenticate,
            stop,
            router: axum::Router::new(),
            description: Description::new(),
            requests: Family::default(),
            durations: Family::new_with_constructor(Metrics::durations),
        }
    }

    /// `route` is a method and a path, such as `GET /v1/prompts`. A last `{*parameter}` may hold slashes.
    pub fn add<I: Input, O: Output, F>(
        &mut self,
        route: &'static str,
        summary: &str,
        handler: impl Fn(Arc<Registry>, Call, I) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let described = path.replace("{*", "{");
        let mut operation = self.description.operation(method, &described, summary);
        I::describe(&mut operation);
        O::describe(&mut operation);
        (self.errors.describe)(&mut operation);

        let count =
            |status| self.requests.get_or_create_owned(&[("method", method), ("route", path), ("status", status)]);
        let duration = self.durations.get_or_create_owned(&[("method", method), ("route", path)]);
        let route = Arc::new(Route {
            path,
            errors: self.errors,
            authenticate: self.authenticate,
            requests: ["2xx", "4xx", "5xx"].map(count),
            duration,
        });
        let filter = method
            .parse::<Method>()
            .ok()
            .and_then(|method| MethodFilter::try_from(method).ok())
            .expect("a known method");
        let serve = move |State(registry): State<Arc<Registry>>, request: Request| async move {
            let started = Instant::now();
            let answer = async {
                let (call, input) = receive(&registry, &route, request).await?;
                let revision = call.state.revision;
                let mut response = handler(registry, call, input).await?.write();
                response.headers_mut().entry(REVISION).or_insert(revision.into());
                Ok(response)
            };
            let response = answer.await.unwrap_or_else(|error| route.refuse(&error));
            route.requests[usize::from(response.status().as_u16() / 100).saturating_sub(3)].inc();
            route.duration.observe(started.elapsed().as_secs_f64());
            response
        };
        self.add_raw(path, on(filter, serve));
    }

    /// The routes that `add` adds also take the token as the password of Basic authentication.
    pub fn with_basic_authentication(&mut self, add: impl FnOnce(&mut Self)) {
        self.authenticate = authenticate_basic;
        add(self);
        self.authenticate = authenticate;
    }

    /// For a route that checks tokens itself, or needs none.
    pub fn add_raw(&mut self, path: &str, handlers: MethodRouter<Arc<Registry>>) {
        self.router = std::mem::take(&mut self.router).route(path, handlers);
    }
}

impl Route {
    fn refuse(&self, error: &Error) -> Response {
        if error.kind == ErrorKind::Corrupt {
            tracing::error!(route = self.path, %error, "a request met damaged data");
        }
        (self.errors.write)(error)
    }
}

pub fn authenticate(registry: &Registry, headers: &HeaderMap) -> Result<Call> {
    registry.authenticate_header(headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()))
}

fn authenticate_basic(registry: &Registry, headers: &HeaderMap) -> Result<Call> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, encoded)) = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic")) else {
        return authenticate(registry, headers);
    };
    let decoded = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
    let password = str::from_utf8(&decoded).ok().and_then(|pair| pair.split_once(':')).unwrap_or_default().1;
    registry.authenticate(password).map_err(|error| error.hint("the secret key must be a promptd token"))
}

/// The token comes first, so that a stranger cannot make the daemon hold a body.
async fn receive<I: Input>(registry: &Registry, route: &Route, request: Request) -> Result<(Call, I)> {
    let (parts, body) = request.into_parts();
    let mut call = (route.authenticate)(registry, &parts.headers)?;
    let body = if body.is_end_stream() { Bytes::new() } else { read_body(body).await? };
    if let Some(key) = parts.headers.get("idempotency-key") {
        let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
        call = call.with_key(key.as_bytes(), &[parts.method.as_str().as_bytes(), target.as_bytes(), &body])?;
    }
    Ok((call, I::read(&Received { parts: &parts, body: &body, route: route.path })?))
}

async fn read_body(body: Body) -> Result<Bytes> {
    let too_large =
        || Error::too_large(format!("the request is over the limit of {}", limits::Size(limits::REQUEST_BYTES)));
    if body.size_hint().lower() > limits::REQUEST_BYTES as u64 {
        tokio::spawn(discard(body));
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limits::REQUEST_BYTES).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => Err(Error::malformed("incomplete_body", format!("the body could not be read: {error}"))),
        Err(_) => Err(Error::malformed(
            "incomplete_body",
            format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs()),
        )),
    }
}

/// Many clients read no answer until they have sent everything. Closing on them would hide the refusal.
async fn discard(mut body: Body) {
    let _ = tokio::time::timeout(Duration::from_secs(5), async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
