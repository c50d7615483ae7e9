//! `GET /v1/backup`.

use axum::body::Body;
use axum::response::Response;

use crate::api::Nothing;
use crate::server::http::{Operation, Output, Query, Routes, typed_response};

const BYTES: &str = "application/octet-stream";

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/backup", "A backup of the whole log", |registry, call, Query(Nothing {})| async move {
        // An error breaks the connection, so that part of a backup cannot pass for all of it.
        Ok(Backup(Body::from_stream(registry.backup(&call)?)))
    });
}

struct Backup(Body);

impl Output for Backup {
    fn write(self) -> Response {
        typed_response(BYTES, self.0)
    }

    fn describe(operation: &mut Operation) {
        operation.answer_as::<String>("200", BYTES, "A file for `promptd restore`");
    }
}
