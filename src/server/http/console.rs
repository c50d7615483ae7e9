//! The routes that a front end needs beside the rest: signing in, rights, search and previews.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::response::Response;
use axum::routing::post;

use super::{Input, Json, Operation, Output, Query, Received, Routes, problem};
use crate::api::console::StartedSession;
use crate::model::{Code, Error, Result};
use crate::registry::Registry;

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/rights", "What this token may do", |registry, call, Query(request)| async move {
        Ok(Json(registry.rights(&call, &request)))
    });
    routes.add("GET /v1/search", "Search names and text", |registry, call, Query(request)| async move {
        let search = tokio::task::spawn_blocking(move || registry.search(&call, &request));
        search.await.map_err(|_| Error::new(Code::Stopping, "the search was interrupted"))?.map(Json)
    });
    routes.add("POST /v1/previews", "Render for an editor", |registry, call, Json(request)| async move {
        registry.preview(&call, request).await.map(Json)
    });
    routes.add("POST /v1/diff", "Compare a version with unsaved content", |registry, call, Json(request)| async move {
        registry.diff_draft(&call, &request).map(Json)
    });
    routes.add("POST /v1/sign-in-codes", "Make a one-time sign-in code", |registry, _, Secret(secret)| async move {
        registry.sign_in_code(&secret).map(Json)
    });
    // A code is no token, so this route checks its own.
    routes.add_raw("/v1/sessions", post(start_session));
    let mut operation =
        routes.description.operation("POST", "/v1/sessions", "Start a session, with a token or a code as the bearer");
    operation.answer::<StartedSession>(200, "Done");
    operation.problems();
}

async fn start_session(State(registry): State<Arc<Registry>>, headers: HeaderMap) -> Response {
    registry.start_session(bearer(&headers)).map_or_else(|error| problem(&error), |session| Json(session).write())
}

fn bearer(headers: &HeaderMap) -> &str {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).unwrap_or_default().1.trim()
}

/// The token as it was sent.
struct Secret(String);

impl Input for Secret {
    fn read(request: &Received) -> Result<Self> {
        Ok(Self(bearer(&request.parts.headers).into()))
    }

    fn describe(_: &mut Operation) {}
}
