//! The routes that consumers call on every turn.

use std::marker::PhantomData;

use axum::body::Body;
use axum::http::header::{ETAG, IF_NONE_MATCH};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;

use super::{Prepared, Renderer};
use crate::api::{Rendered, Resolved};
use crate::model::Result;
use crate::render::Planned;
use crate::server::http::{Input, Json, Operation, Output, Query, Received, Routes, json_response};

pub fn add(routes: &mut Routes) {
    let mut routes = routes.of::<Renderer>();
    routes.add(
        "GET /v1/resolve",
        "The version that a reference names",
        |renderer, call, (Query(request), held)| async move {
            renderer.resolve(&call, &request).map(|prepared| Tagged::<Resolved>::new(prepared, held))
        },
    );
    routes.add(
        "GET /v1/plan",
        "A prompt with all but its variables fixed",
        |renderer, call, (Query(request), held)| async move {
            renderer.plan(&call, request).map(|planned| Tagged::<Planned>::new(prepared_plan(&planned), held))
        },
    );
    routes.add("POST /v1/render", "Render a reference or a draft", |renderer, call, Json(request)| async move {
        renderer.render(&call, request).await
    });
    routes.add(
        "GET /v1/explain",
        "Where each part of a prompt comes from",
        |renderer, call, Query(request)| async move { renderer.explanation(&call, request).map(Json) },
    );
    routes.add("POST /v1/previews", "Render for an editor", |renderer, call, Json(request)| async move {
        renderer.preview(&call, request).await.map(Json)
    });
}

/// Its tag leaves out the receipt, which names the revision: an older plan that is otherwise the same is as good.
fn prepared_plan(planned: &Planned) -> Prepared {
    let Planned { name, version, label, plan, model_status, buckets, keyless, receipt: _ } = planned;
    let etag = Prepared::new(&(name, version, label, plan, model_status, buckets, keyless)).etag;
    Prepared { etag, ..Prepared::new(planned) }
}

/// The entity tags that the caller holds an answer for.
struct HeldTags(Option<HeaderValue>);

impl Input for HeldTags {
    fn read(request: &Received) -> Result<Self> {
        Ok(Self(request.parts.headers.get(IF_NONE_MATCH).cloned()))
    }

    fn describe(operation: &mut Operation) {
        operation.header("If-None-Match", "The `ETag` of an earlier answer.");
    }
}

/// A `T` with its `ETag`, or 304 if the caller holds it.
struct Tagged<T> {
    prepared: Prepared,
    is_held: bool,
    described_as: PhantomData<fn() -> T>,
}

impl<T> Tagged<T> {
    fn new(prepared: Prepared, HeldTags(tags): HeldTags) -> Self {
        let is_held =
            tags.is_some_and(|tags| tags == "*" || memchr::memmem::find(tags.as_bytes(), &prepared.etag).is_some());
        Self { prepared, is_held, described_as: PhantomData }
    }
}

impl<T: JsonSchema + 'static> Output for Tagged<T> {
    fn write(self) -> Response {
        let mut response = if self.is_held { Response::new(Body::empty()) } else { json_response(self.prepared.json) };
        *response.status_mut() = if self.is_held { StatusCode::NOT_MODIFIED } else { StatusCode::OK };
        response
            .headers_mut()
            .insert(ETAG, HeaderValue::from_maybe_shared(self.prepared.etag).expect("a tag is quoted hex"));
        response
    }

    fn describe(operation: &mut Operation) {
        operation.answer::<T>(200, "Done");
        operation.empty_answer(304, "It is the one that the caller holds");
    }
}

impl Output for Rendered {
    fn write(self) -> Response {
        json_response(self.into_json())
    }

    fn describe(operation: &mut Operation) {
        operation.answer::<Self>(200, "The rendered prompt");
    }
}
