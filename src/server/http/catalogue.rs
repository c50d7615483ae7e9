//! The routes of providers, models, settings and evaluations.

use super::{Id, Json, Query, Routes, Wrote};
use crate::api::{SetSetting, WithReason};
use crate::model::DocumentKind;

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/providers", "List providers", |registry, call, Query(when)| async move {
        registry.providers(&call, &when).map(Json)
    });
    routes.add("GET /v1/providers/{slug}", "One provider", |registry, call, (Id(slug), Query(when))| async move {
        registry.provider(&call, &slug, &when).map(Json)
    });
    routes.add("PUT /v1/providers/{slug}", "Set a provider", |registry, call, (Id(slug), Json(request))| async move {
        registry.set_provider(&call, slug, request).await.map(Wrote::from)
    });
    routes.add("GET /v1/models", "List models", |registry, call, Query(when)| async move {
        registry.models(&call, &when).map(Json)
    });
    routes.add("GET /v1/models/{slug}", "One model", |registry, call, (Id(slug), Query(when))| async move {
        registry.model(&call, &slug, &when).map(Json)
    });
    routes.add("PUT /v1/models/{slug}", "Set a model", |registry, call, (Id(slug), Json(request))| async move {
        registry.set_model(&call, slug, request).await.map(Wrote::from)
    });
    routes.add("GET /v1/settings", "The registry's settings", |registry, call, Query(when)| async move {
        registry.settings(&call, &when).map(Json)
    });
    routes.add(
        "PUT /v1/settings/{name}",
        "Change a setting",
        |registry, call, (Id(name), Json(SetSetting { value, reason }))| async move {
            registry.set_document(&call, DocumentKind::Setting, name, Some(value), reason).await.map(Wrote::from)
        },
    );
    for (route, summary, shelf) in [
        ("DELETE /v1/providers/{slug}", "Remove a provider that has no models", DocumentKind::Provider),
        ("DELETE /v1/models/{slug}", "Remove a model that nothing labelled uses", DocumentKind::Model),
        ("DELETE /v1/settings/{name}", "Clear a setting", DocumentKind::Setting),
    ] {
        routes.add(route, summary, move |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            registry.set_document(&call, shelf, id, None, reason).await.map(Wrote::from)
        });
    }
    routes.add(
        "POST /v1/evaluations",
        "Attach an evaluation to a version",
        |registry, call, Json(request)| async move {
            registry.evaluate(&call, request).await.map(|body| Wrote { created: true, ..body.into() })
        },
    );
}
