//! Routes for consumers.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::CACHE_CONTROL;
use axum::response::Response;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::budget::admit_feed;
use super::{Id, Json, Operation, Output, Query, Routes, typed_response};
use crate::api::Nothing;
use crate::api::consumers::Update;

pub fn add(routes: &mut Routes) {
    routes.add("POST /v1/batch", "Several reads at one revision", |registry, call, Json(request)| async move {
        registry.batch(&call, request).await.map(Json)
    });
    routes.add("POST /v1/refresh", "The plans that have changed", |registry, call, Json(request)| async move {
        registry.refresh(&call, request).await.map(Json)
    });
    let stop = routes.stop.clone();
    routes.add("POST /v1/subscribe", "Follow plans as they change", move |registry, call, Json(request)| {
        let stopped = stop.clone().cancelled_owned();
        async move { Ok(Updates(admit_feed(registry.subscribe(call, request)?)?.take_until(stopped).boxed())) }
    });
    routes.add("GET /v1/consumers", "Who runs what", |registry, call, Query(request)| async move {
        registry.consumers(&call, &request).await.map(Json)
    });
    routes.add("PUT /v1/consumers/{id}", "Report what one runs", |registry, call, (Id(id), Json(report))| async move {
        registry.report(&call, id, report).map(|()| Json(Nothing {}))
    });
    routes.add("DELETE /v1/consumers/{id}", "Withdraw one's report", |registry, call, Id(id)| async move {
        registry.withdraw_report(&call, &id);
        Ok(Json(Nothing {}))
    });
}

struct Updates(BoxStream<'static, Update>);

impl Output for Updates {
    fn write(self) -> Response {
        // Compact JSON is one line, so the plans need not be scanned for line breaks once for each consumer.
        let event = |update: Update| {
            let mut event = b"data: ".to_vec();
            serde_json::to_writer(&mut event, &update).expect("an update has only string keys");
            event.extend_from_slice(b"\n\n");
            Ok::<_, Infallible>(event)
        };
        let mut response = typed_response("text/event-stream", Body::from_stream(self.0.map(event)));
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        // Or nginx would hold updates back until its buffer is full.
        response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
        response
    }

    fn describe(operation: &mut Operation) {
        operation.answer_as::<Update>("200", "text/event-stream", "Events with this as their data");
    }
}
