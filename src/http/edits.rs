//! Routes for edits of single sections.

use super::{Json, Routes, Wrote};

pub fn add(routes: &mut Routes) {
    routes.add("POST /v1/edits", "Edit sections or variables", |registry, call, Json(request)| async move {
        registry.edit(&call, request).await.map(|body| Wrote { revision: body.revision, created: body.created, body })
    });
}
