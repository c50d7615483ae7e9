//! Routes for consumers.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::HeaderValue;
use axum::http::header::CACHE_CONTROL;
use axum::response::Response;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::ConsumerService;
use crate::api::Nothing;
use crate::api::consumers::Update;
use crate::server::http::{Id, Json, Operation, Output, Query, Routes, admit_feed, typed_response};

pub fn add(routes: &mut Routes) {
    let stop = routes.stop.clone();
    let mut routes = routes.of::<ConsumerService>();
    routes.add("POST /v1/batch", "Several reads at one revision", |consumers, call, Json(request)| async move {
        consumers.batch(&call, request).await.map(Json)
    });
    routes.add("POST /v1/refresh", "The plans that have changed", |consumers, call, Json(request)| async move {
        consumers.refresh(&call, request).await.map(Json)
    });
    routes.add("POST /v1/subscribe", "Follow plans as they change", move |consumers, call, Json(request)| {
        let stopped = stop.clone().cancelled_owned();
        async move { Ok(Updates(admit_feed(consumers.subscribe(call, request).await?)?.take_until(stopped).boxed())) }
    });
    routes.add("GET /v1/consumers", "Who runs what", |consumers, call, Query(request)| async move {
        consumers.list(&call, &request).await.map(Json)
    });
    routes.add(
        "PUT /v1/consumers/{id}",
        "Report what one runs",
        |consumers, call, (Id(id), Json(report))| async move {
            consumers.report(&call, id, report).map(|()| Json(Nothing {}))
        },
    );
    routes.add("DELETE /v1/consumers/{id}", "Withdraw one's report", |consumers, call, Id(id)| async move {
        consumers.withdraw_report(&call, &id);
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
