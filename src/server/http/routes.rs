//! The route table. Adding a route also describes it, counts it and checks its token.
//!
//! There is no middleware: generic layers cost a third of a resolve.

use std::future::Future;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, HeaderName, Method};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter, on};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::body::{Incoming, read_body};
use super::openapi::Description;
use super::wire::{Input, Output, REVISION};
use super::{Operation, Parts, Received, problem};
use crate::model::{Error, ErrorKind, Result};
use crate::query::Reader;
use crate::registry::{Call, Metrics, Registry};

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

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

type Handler = Box<dyn Fn(&Parts, Call, &Received) -> Result<BoxFuture<'static, Result<Response>>> + Send + Sync>;
type Authenticate = fn(&Registry, &HeaderMap) -> Result<Call>;

pub struct Routes {
    /// Applies to the routes added from now on.
    pub errors: ErrorStyle,
    authenticate: Authenticate,
    /// Cancelled when the daemon stops, which answers that never end must notice.
    pub stop: CancellationToken,
    pub(super) router: axum::Router<Arc<Parts>>,
    /// The routes with no parameter. Finding one here first saves the router's cost, a tenth of a resolve.
    pub(super) fixed: Vec<Arc<Route>>,
    pub(super) description: Description,
    pub(super) requests: Family<Labels<3>, Counter>,
    pub(super) durations: Family<Labels<2>, Histogram, fn() -> Histogram>,
}

/// What one route's requests share.
pub(super) struct Route {
    method: Method,
    handler: Handler,
    path: &'static str,
    errors: ErrorStyle,
    authenticate: Authenticate,
    meter: Meter,
}

#[derive(Clone)]
pub struct Meter {
    /// Answers that were fine, the caller's fault, and ours.
    requests: [Counter; 3],
    duration: Histogram,
}

impl Meter {
    pub fn count(&self, started: Instant, response: &Response) {
        self.requests[usize::from(response.status().as_u16() / 100).saturating_sub(3)].inc();
        self.duration.observe(started.elapsed().as_secs_f64());
    }
}

impl Routes {
    pub fn new(stop: CancellationToken) -> Self {
        Self {
            errors: ErrorStyle::PROBLEMS,
            authenticate,
            stop,
            router: axum::Router::new(),
            fixed: Vec::new(),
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
        handler: impl Fn(Arc<Registry>, Call, I) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<O>> + Send + 'static,
    {
        self.of::<Registry>().add(route, summary, handler);
    }

    /// A route that only reads, and quickly.
    pub fn read<I: Input, O: Output>(
        &mut self,
        route: &'static str,
        summary: &str,
        read: impl Fn(Reader, I) -> Result<O> + Send + Sync + 'static,
    ) {
        self.add(route, summary, move |registry, call, input| {
            std::future::ready(registry.reader(&call).and_then(|reader| read(reader, input)))
        });
    }

    /// A route that only reads, and can take long, so that it runs where it holds up no other request.
    pub fn read_aside<I: Input, O: Output>(
        &mut self,
        route: &'static str,
        summary: &str,
        read: impl Fn(Reader, I) -> Result<O> + Copy + Send + Sync + 'static,
    ) {
        self.add(route, summary, move |registry, call, input| {
            registry.read_aside(call, move |reader| read(reader, input))
        });
    }

    /// For routes whose handlers get the part `P` in place of the registry.
    pub fn of<P>(&mut self) -> RoutesOf<'_, P> {
        RoutesOf(self, std::marker::PhantomData)
    }

    pub fn into_description(self) -> Value {
        self.description.finish()
    }

    /// Not generic, so that it is compiled once and not for each route.
    fn add_handler(&mut self, route: &'static str, summary: &str, describe: [fn(&mut Operation); 2], handler: Handler) {
        let (method, path) = route.split_once(' ').expect("a route is a method and a path");
        let described = path.replace("{*", "{");
        let mut operation = self.description.operation(method, &described, summary);
        describe.into_iter().chain([self.errors.describe]).for_each(|describe| describe(&mut operation));

        let route = Arc::new(Route {
            method: method.parse().expect("a known method"),
            path,
            handler,
            errors: self.errors,
            authenticate: self.authenticate,
            meter: self.meter(method, path),
        });
        self.fixed.extend((!path.contains('{')).then(|| route.clone()));
        let filter = MethodFilter::try_from(route.method.clone()).expect("a known method");
        let serve =
            move |State(parts): State<Arc<Parts>>, request: Request| async move { route.serve(&parts, request).await };
        self.add_raw(path, on(filter, serve));
    }

    pub fn meter(&self, method: &'static str, path: &'static str) -> Meter {
        let count =
            |status| self.requests.get_or_create_owned(&[("method", method), ("route", path), ("status", status)]);
        let duration = self.durations.get_or_create_owned(&[("method", method), ("route", path)]);
        Meter { requests: ["2xx", "4xx", "5xx"].map(count), duration }
    }

    /// For a route that `add_raw` adds.
    pub fn describe<'a>(&'a mut self, method: &str, path: &'a str, summary: &str) -> Operation<'a> {
        self.description.operation(method, path, summary)
    }

    /// The routes that `add` adds also take the token as the password of Basic authentication.
    pub fn with_basic_authentication(&mut self, add: impl FnOnce(&mut Self)) {
        self.authenticate = authenticate_basic;
        add(self);
        self.authenticate = authenticate;
    }

    /// For a route that checks tokens itself, or needs none.
    pub fn add_raw(&mut self, path: &str, handlers: MethodRouter<Arc<Parts>>) {
        self.router = std::mem::take(&mut self.router).route(path, handlers);
    }
}

pub struct RoutesOf<'a, P>(&'a mut Routes, std::marker::PhantomData<P>);

impl<P: Send + Sync + 'static> RoutesOf<'_, P> {
    /// See `Routes::add`.
    pub fn add<I: Input, O: Output, F>(
        &mut self,
        route: &'static str,
        summary: &str,
        handler: impl Fn(Arc<P>, Call, I) -> F + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let handler: Handler = Box::new(move |parts, call, received| {
            Ok(handler(parts.get::<P>().clone(), call, I::read(received)?).map_ok(O::write).boxed())
        });
        self.0.add_handler(route, summary, [I::describe, O::describe], handler);
    }
}

impl Route {
    pub(super) fn is_for<B>(&self, request: &Request<B>) -> bool {
        self.path == request.uri().path() && self.method == request.method()
    }

    pub(super) async fn serve(&self, daemon: &Parts, request: Request<impl Incoming>) -> Response {
        let started = Instant::now();
        let response = self.answer(daemon, request).await.unwrap_or_else(|error| self.refuse(&error));
        self.meter.count(started, &response);
        response
    }

    /// The token comes first, so that a stranger cannot make the daemon hold a body.
    async fn answer(&self, daemon: &Parts, request: Request<impl Incoming>) -> Result<Response> {
        let (parts, body) = request.into_parts();
        let mut call = (self.authenticate)(&daemon.registry, &parts.headers)?;
        let (body, _share) = read_body(body).await?;
        if let Some(key) = parts.headers.get(&IDEMPOTENCY_KEY) {
            let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
            call = call.with_key(key.as_bytes(), &[parts.method.as_str().as_bytes(), target.as_bytes(), &body])?;
        }
        let revision = call.revision();
        let answer = (self.handler)(daemon, call, &Received { parts: &parts, body: &body, route: self.path })?;
        // They hold on to the connection's buffer, which hyper can then use again.
        drop((parts, body));
        let mut response = answer.await?;
        response.headers_mut().entry(REVISION).or_insert_with(|| revision.into());
        Ok(response)
    }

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
