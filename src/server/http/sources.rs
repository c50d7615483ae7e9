//! Routes for watched and pushed files.

use super::{Json, Query, Routes, Wrote};
use crate::api::sources::Loaded;

pub fn add(routes: &mut Routes) {
    routes.add("POST /v1/push", "Load a source's files as one commit", |registry, call, Json(request)| async move {
        registry.push(&call, request).await.map(wrote)
    });
    routes.add("POST /v1/push-parts", "Send a part of a large push ahead", |registry, call, Json(part)| async move {
        registry.hold_part(&call, part).map(Json)
    });
    routes.add("POST /v1/reload", "Read the watched files now", |registry, call, Json(request)| async move {
        registry.reload(&call, request).await.map(wrote)
    });
    routes.add("GET /v1/export", "The versions that hold a label", |registry, call, Query(request)| async move {
        registry.export(&call, &request).map(Json)
    });
}

fn wrote(body: Loaded) -> Wrote<Loaded> {
    Wrote { revision: body.revision, created: false, body }
}
