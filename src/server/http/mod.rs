//! HTTP itself: listening, the route table, and how requests and answers are read and written. It has no route.

mod body;
mod budget;
mod fresh;
mod listen;
mod openapi;
mod parts;
mod routes;
mod wire;

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri};
use axum::response::Response;
use hyper::service::{Service, service_fn};
use hyper_util::service::TowerToHyperService;

use crate::model::{Code, Error, Problem, Result};

pub use body::read_body;
pub use budget::admit_feed;
pub use listen::{DEFAULT_LISTEN, Listener, Settings};
pub use openapi::Operation;
pub use parts::Parts;
pub use routes::{ErrorStyle, Routes, authenticate};
pub use wire::*;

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
    parts: Arc<Parts>,
    fixed: Vec<Arc<routes::Route>>,
    router: TowerToHyperService<axum::Router>,
}

impl App {
    async fn answer(self: Arc<Self>, request: hyper::Request<hyper::body::Incoming>) -> Result<Response, Infallible> {
        let mut response = match request.headers().contains_key(&fresh::MIN_REVISION) {
            true => Box::pin(fresh::answer(self.parts.registry.clone(), request, |request| self.route(request))).await,
            false => self.route(request).await,
        };
        if let Some(age) = self.parts.registry.staleness() {
            response.headers_mut().insert(crate::api::freshness::STALE, age.as_secs().into());
        }
        // The requests that are waiting go first, so that the answers leave together. Waking a caller costs the
        // kernel more than a render, and a burst wakes it once.
        tokio::task::yield_now().await;
        Ok(response)
    }

    async fn route(&self, request: hyper::Request<hyper::body::Incoming>) -> Response {
        let mut response = match self.fixed.iter().find(|route| route.is_for(&request)) {
            Some(route) => route.serve(&self.parts, request).await,
            None => Box::pin(self.router.call(request)).await.unwrap_or_else(|never| match never {}),
        };
        response.headers_mut().entry(REVISION).or_insert_with(|| self.parts.registry.revision().into());
        response
    }
}

/// Serves until `stop`, then lets requests in flight finish.
pub async fn serve(listener: Listener, routes: Routes, parts: Arc<Parts>) {
    let Routes { router, fixed, requests, durations, stop, .. } = routes;
    let registry = parts.registry.clone();
    registry.metrics.add("http_requests", "HTTP requests, by route and class of status", requests);
    registry.metrics.add("http_request_duration_seconds", "Time to answer an HTTP request", durations);
    let router = router.fallback(no_route).method_not_allowed_fallback(wrong_method).with_state(parts.clone());
    let app = Arc::new(App { router: TowerToHyperService::new(router), fixed, parts });
    listener.serve(service_fn(move |request| app.clone().answer(request)), &registry.metrics, stop).await;
}
