//! The routes of the native API.

use std::marker::PhantomData;

use axum::body::Body;
use axum::http::header::{ETAG, IF_NONE_MATCH};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use schemars::JsonSchema;

use super::{Id, Input, Json, Operation, Output, Query, Received, Routes, Wrote, json_response, typed_response};
use crate::api::{Nothing, Rendered, Resolved, SetProject, WithReason, Written};
use crate::model::{Code, Error, Result, TokenId};
use crate::registry::Prepared;
use crate::render::Planned;

pub fn add(routes: &mut Routes) {
    add_reads(routes);
    add_writes(routes);
    add_administration(routes);
}

fn add_reads(routes: &mut Routes) {
    routes.add(
        "GET /v1/resolve",
        "The version that a reference names",
        |registry, call, (Query(request), held)| async move {
            registry.resolve_prepared(&call, &request).map(|prepared| Tagged::<Resolved>::new(prepared, held))
        },
    );
    routes.add(
        "GET /v1/plan",
        "A prompt with all but its variables fixed",
        |registry, call, (Query(request), held)| async move {
            registry.plan(&call, request).map(|prepared| Tagged::<Planned>::new(prepared, held))
        },
    );
    routes.add(
        "GET /v1/explain",
        "Where each part of a prompt comes from",
        |registry, call, Query(request)| async move { registry.explanation(&call, request).await.map(Json) },
    );
    routes.add("POST /v1/render", "Render a reference or a draft", |registry, call, Json(request)| async move {
        registry.render(&call, request).await
    });
    routes.add("GET /v1/prompts", "List prompts", |registry, call, Query(request)| async move {
        registry.prompts(&call, &request).map(Json)
    });
    routes.add(
        "GET /v1/prompt",
        "One prompt, with its layers and who uses it",
        |registry, call, Query(request)| async move { registry.prompt(&call, &request).map(Json) },
    );
    routes.add("GET /v1/versions", "List a prompt's versions", |registry, call, Query(request)| async move {
        registry.versions(&call, &request).map(Json)
    });
    routes.add(
        "GET /v1/diff",
        "Compare two versions by section and field",
        |registry, call, Query(request)| async move { registry.diff(&call, &request).map(Json) },
    );
    routes.add("GET /v1/events", "Read the log", |registry, call, Query(request)| async move {
        registry.read_aside(move |registry| registry.events(&call, &request)).await.map(Json)
    });
}

fn add_writes(routes: &mut Routes) {
    routes.add("POST /v1/versions", "Save a version", |registry, call, Json(request)| async move {
        let body = registry.save(&call, request).await?;
        Ok(Governed {
            is_proposed: body.proposal.is_some(),
            wrote: Wrote { revision: body.revision, created: body.created, body },
        })
    });
    routes.add(
        "POST /v1/promotions",
        "Move or remove labels, all or none",
        |registry, call, Json(request)| async move { registry.promote(&call, request).await.map(Governed::from) },
    );
    routes.add("POST /v1/rollbacks", "Undo a label's last move", |registry, call, Json(request)| async move {
        registry.rollback(&call, request).await.map(Governed::from)
    });
    routes.add(
        "PATCH /v1/prompt",
        "Rename, archive, restore or describe a prompt",
        |registry, call, Json(request)| async move { registry.update_prompt(&call, request).await.map(Governed::from) },
    );
}

fn add_administration(routes: &mut Routes) {
    routes.add(
        "POST /v1/seed",
        "Create the packaged prompts that are missing",
        |registry, call, Json(WithReason { reason })| async move {
            let body = registry.seed(&call, reason).await?;
            Ok(Wrote { revision: body.revision, created: !body.created.is_empty(), body })
        },
    );
    routes.add("GET /v1/projects", "List projects", |registry, call, Query(request)| async move {
        registry.projects(&call, &request).map(Json)
    });
    routes.add("GET /v1/projects/{id}", "One project", |registry, call, (Id(id), Query(request))| async move {
        registry.project(&call, id, &request).map(Json)
    });
    routes.add(
        "PUT /v1/projects/{id}",
        "Set a project",
        |registry, call, (Id(id), Json(SetProject { document, reason }))| async move {
            registry.set_project(&call, id, Some(document), reason).await.map(Governed::from)
        },
    );
    routes.add(
        "DELETE /v1/projects/{id}",
        "Remove a project",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            registry.set_project(&call, id, None, reason).await.map(Governed::from)
        },
    );
    routes.add("GET /v1/tokens", "List tokens", |registry, call, Query(request)| async move {
        registry.tokens(&call, &request).map(Json)
    });
    routes.add("POST /v1/tokens", "Create a token", |registry, call, Json(request)| async move {
        registry.create_token(&call, request).await.map(|body| Wrote { revision: body.revision, created: true, body })
    });
    routes.add(
        "DELETE /v1/tokens/{id}",
        "Revoke a token",
        |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            let id =
                id.parse().map_err(|_| Error::new(Code::TokenNotFound, "a token is revoked by its `id`, a number"))?;
            registry.revoke_token(&call, TokenId(id), reason).await.map(Wrote::from)
        },
    );
    routes.add("GET /v1/status", "How the daemon is doing", |registry, call, Query(Nothing {})| async move {
        registry.status(&call).map(Json)
    });
    routes.add("GET /metrics", "Metrics for Prometheus", |registry, call, Query(Nothing {})| async move {
        registry.metrics_text(&call).map(OpenMetrics)
    });
}

/// The answer to a write that a policy can turn into a proposal, which is 202.
pub struct Governed<T> {
    pub wrote: Wrote<T>,
    pub is_proposed: bool,
}

impl From<Written> for Governed<Written> {
    fn from(body: Written) -> Self {
        Self { is_proposed: body.proposal.is_some(), wrote: body.into() }
    }
}

impl<T: serde::Serialize + JsonSchema + Send + 'static> Output for Governed<T> {
    fn write(self) -> Response {
        let mut response = self.wrote.write();
        if self.is_proposed {
            *response.status_mut() = StatusCode::ACCEPTED;
        }
        response
    }

    fn describe(operation: &mut Operation) {
        Wrote::<T>::describe(operation);
        operation.answer::<T>(202, "It waits for approval, as this `proposal`");
    }
}

impl From<Written> for Wrote<Written> {
    fn from(body: Written) -> Self {
        Self { revision: body.revision, created: false, body }
    }
}

/// The entity tags that the caller holds an answer for.
struct Held(Option<HeaderValue>);

impl Input for Held {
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
    fn new(prepared: Prepared, Held(tags): Held) -> Self {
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

struct OpenMetrics(String);

impl Output for OpenMetrics {
    fn write(self) -> Response {
        typed_response("application/openmetrics-text; version=1.0.0; charset=utf-8", self.0)
    }

    fn describe(operation: &mut Operation) {
        operation.answer_as::<String>("200", "application/openmetrics-text", "The metrics");
    }
}
