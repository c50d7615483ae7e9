//! The HTTP edge.

mod audit;
mod body;
mod budget;
mod catalogue;
mod console;
mod consumers;
mod edits;
mod erasure;
mod fresh;
mod listen;
mod native;
mod openapi;
mod organization_run;
mod releases;
mod routes;
mod run;
mod sources;
mod watch;
mod wire;

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::get;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::api::Nothing;
use crate::model::{Code, Error, Problem};
use crate::registry::Registry;

pub use body::read_body;
pub use listen::{DEFAULT_LISTEN, Listener, Settings};
pub use native::Governed;
pub use openapi::Operation;
pub use routes::{ErrorStyle, Routes, authenticate};
pub use wire::*;

fn routes(stop: CancellationToken) -> Routes {
    let mut routes = Routes::new(stop);
    for add in [
        native::add,
        catalogue::add,
        run::add,
        organization_run::add,
        watch::add,
        sources::add,
        edits::add,
        console::add,
        crate::server::console::add,
        crate::server::compat::sections::add,
        crate::server::mcp::add,
    ] {
        routes.errors = ErrorStyle::PROBLEMS;
        add(&mut routes);
    }
    for add in [
        releases::add,
        audit::add,
        erasure::add,
        consumers::add,
        crate::server::webhooks::add,
        crate::server::compat::langfuse::add,
    ] {
        routes.errors = ErrorStyle::PROBLEMS;
        add(&mut routes);
    }
    routes.errors = ErrorStyle::PROBLEMS;
    routes.add("GET /openapi.json", "This description", |_, _, Query(Nothing {})| async { Ok(Json(openapi())) });
    // A single daemon accepts no connection until the log is replayed and the watched files are loaded.
    let ok = || typed_response("text/plain", "ok\n");
    let ready = async move |State(registry): State<Arc<Registry>>| {
        registry.check_ready().map_or_else(|error| problem(&error), |()| ok())
    };
    routes.add_raw("/healthz", get(async move || ok()));
    routes.add_raw("/readyz", get(ready));
    for (path, summary) in [("/healthz", "Whether the daemon runs"), ("/readyz", "Whether it can serve reads")] {
        let mut operation = routes.description.operation("GET", path, summary);
        operation.answer_as::<String>("200", "text/plain", "Yes");
        operation.needs_no_token();
    }
    routes
}

pub fn openapi() -> Value {
    routes(CancellationToken::new()).description.finish()
}

async fn no_route(uri: Uri) -> Response {
    problem(&Error::new(Code::NoRoute, format!("there is no route {:?}", uri.path())).hint("/openapi.json lists them"))
}

async fn wrong_method(method: Method) -> Response {
    let error = Error::new(Code::WrongMethod, format!("this route does not take {method}"));
    let body =
        serde_json::to_vec(&Problem { status: 405, ..Problem::from(&error) }).expect("a problem has only string keys");
    let mut response = typed_response("application/problem+json", body);
    *response.status_mut() = StatusCode::METHOD_NOT_ALLOWED;
    response
}

struct App {
    registry: Arc<Registry>,
    fixed: Vec<Arc<routes::Route>>,
    router: TowerToHyperService<axum::Router>,
}

impl App {
    async fn answer(self: Arc<Self>, request: hyper::Request<hyper::body::Incoming>) -> Result<Response, Infallible> {
        let response = match request.headers().contains_key(&fresh::MIN_REVISION) {
            true => Box::pin(fresh::answer(self.registry.clone(), request, |request| self.route(request))).await,
            false => self.route(request).await,
        };
        // The requests that are waiting go first, so that the answers leave together. Waking a caller costs the
        // kernel more than a render, and a burst wakes it once.
        tokio::task::yield_now().await;
        Ok(response)
    }

    async fn route(&self, request: hyper::Request<hyper::body::Incoming>) -> Response {
        let mut response = match self.fixed.iter().find(|route| route.is_for(&request)) {
            Some(route) => route.serve(&self.registry, request).await,
            None => Box::pin(self.router.call(request)).await.unwrap_or_else(|never| match never {}),
        };
        response.headers_mut().entry(REVISION).or_insert_with(|| self.registry.state().revision.into());
        response
    }
}

/// Serves until `stop`, then lets requests in flight finish.
pub async fn serve(listener: Listener, registry: Arc<Registry>, stop: CancellationToken) {
    let Routes { router, fixed, requests, durations, .. } = routes(stop.clone());
    registry.metrics.add("http_requests", "HTTP requests, by route and class of status", requests);
    registry.metrics.add("http_request_duration_seconds", "Time to answer an HTTP request", durations);
    let router = router.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(registry.clone());
    let app = Arc::new(App { router: TowerToHyperService::new(router), fixed, registry: registry.clone() });
    listener.serve(service_fn(move |request| app.clone().answer(request)), &registry.metrics, stop).await;
}
