//! Routes for edits of single sections.

use super::native::Governed;
use super::{Json, Routes, Wrote};

pub fn add(routes: &mut Routes) {
    routes.add("POST /v1/edits", "Edit sections or variables", |registry, call, Json(request)| async move {
        let body = registry.edit(&call, request).await?;
        let is_proposed = body.proposal.is_some();
        Ok(Governed { is_proposed, wrote: Wrote { revision: body.revision, created: body.created, body } })
    });
}
