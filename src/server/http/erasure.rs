//! The route for erasure. What is to be erased travels in the body, which is never logged.

use super::{Json, Routes};

pub fn add(routes: &mut Routes) {
    routes.add("POST /v1/erasures", "Erase a text or a user's scope", |registry, call, Json(request)| async move {
        registry.erase(call, request).await.map(Json)
    });
}
