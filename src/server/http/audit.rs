//! Routes for reading the past, and for reverting a commit.

use axum::body::Body;
use axum::response::Response;

use super::native::Governed;
use super::{Json, Operation, Output, Query, Routes, typed_response};
use crate::api::EventView;
use crate::api::audit::{AuditFormat, ExportEvents};

const JSON_LINES: &str = "application/jsonl";
const CSV: &str = "text/csv; charset=utf-8";

pub fn add(routes: &mut Routes) {
    routes.add(
        "GET /v1/changes",
        "Compare the whole registry at two moments",
        |registry, call, Query(request)| async move {
            registry.read_aside(move |registry| registry.changes(&call, &request)).await.map(Json)
        },
    );
    routes.add("GET /v1/blame", "Who last changed each section", |registry, call, Query(request)| async move {
        registry.read_aside(move |registry| registry.blame(&call, &request)).await.map(Json)
    });
    routes.add("POST /v1/reverts", "Take a commit back, as a new commit", |registry, call, Json(request)| async move {
        registry.revert(&call, request).await.map(Governed::from)
    });
    routes.add("GET /v1/audit", "Export the log", |registry, call, Query::<ExportEvents>(request)| async move {
        // An error breaks the connection, so that part of an export cannot pass for all of it.
        Ok(Export(request.format, Body::from_stream(registry.export_events(call, request)?)))
    });
}

struct Export(AuditFormat, Body);

impl Output for Export {
    fn write(self) -> Response {
        typed_response(if self.0 == AuditFormat::Csv { CSV } else { JSON_LINES }, self.1)
    }

    fn describe(operation: &mut Operation) {
        let description = "One event to a line, or to a row";
        operation.answer_as::<EventView>("200", JSON_LINES, description);
        operation.answer_as::<String>("200", "text/csv", description);
    }
}
