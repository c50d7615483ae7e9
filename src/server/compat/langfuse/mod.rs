//! Langfuse's prompt API: one more edge on the same commands, for its SDKs.

mod fetch;
mod filter;
mod flatten;
mod list;
pub mod text;
mod versions;
pub mod wire;
mod writes;

use axum::http::Uri;
use axum::response::Response;
use axum::routing::any;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::Nothing;
use crate::model::{Code, Error, ErrorKind, Problem};
use crate::server::http::{ErrorStyle, Id, Json, Operation, Output, Query, Routes, failed, json_response};
use crate::server::renderer::Renderer;

pub fn add(routes: &mut Routes) {
    routes.errors = ErrorStyle {
        write: refuse,
        describe: |operation| operation.answer_as::<Refusal>("default", "application/json", "Refused or failed"),
    };
    routes.with_basic_authentication(|routes| {
        add_prompts(routes);
        add_others(routes);
    });
}

fn add_prompts(routes: &mut Routes) {
    routes.of::<Renderer>().add(
        "GET /api/public/v2/prompts/{*name}",
        "Langfuse: fetch a prompt",
        |renderer, call, (Id(name), Query(request))| async move { fetch::fetch(&renderer, &call, &name, &request) },
    );
    routes.add("POST /api/public/v2/prompts", "Langfuse: add a version", |registry, call, Json(request)| async move {
        writes::create(&registry, &call, request).await
    });
    routes.add(
        "PATCH /api/public/v2/prompts/{*name}",
        "Langfuse: move labels to a version. The name is followed by `/versions/NUMBER`",
        |registry, call, (Id(path), Json(request))| async move { writes::relabel(&registry, &call, &path, request).await },
    );
    routes.add(
        "DELETE /api/public/v2/prompts/{*name}",
        "Langfuse: withdraw a version, or archive the prompt",
        |registry, call, (Id(name), Query(request))| async move { writes::delete(&registry, &call, &name, &request).await },
    );
    routes.read_aside("GET /api/public/v2/prompts", "Langfuse: list prompts by page", |reader, Query(request)| {
        list::by_page(reader, &request).map(Json)
    });
    routes.read_aside("GET /api/public/v3/prompts", "Langfuse: list prompts by cursor", |reader, Query(request)| {
        list::by_cursor(reader, &request).map(Json)
    });
}

fn add_others(routes: &mut Routes) {
    routes.add("GET /api/public/projects", "Langfuse: check the keys", |_, _, Query(Nothing {})| async {
        let organization = json!({"id": wire::PROJECT, "name": wire::PROJECT});
        let project = json!({"id": wire::PROJECT, "name": wire::PROJECT, "metadata": {}, "organization": organization});
        Ok(Json(json!({"data": [project]})))
    });
    for route in ["POST /api/public/otel/v1/traces", "POST /api/public/scores", "POST /api/public/ingestion"] {
        routes.add(route, "Langfuse: traces and scores, which are refused", |_, _, Query(Nothing {})| async {
            let error =
                Error::new(Code::PromptsOnly, "promptd stores prompts only: it kept none of these traces or scores");
            Err::<Json<Value>, _>(error.hint("send them to Langfuse, as docs/langfuse.md shows"))
        });
    }
    let unknown = async |uri: Uri| {
        refuse(&Error::new(Code::NoRoute, format!("promptd serves only Langfuse's prompt API, not {:?}", uri.path())))
    };
    routes.add_raw("/api/public/{*rest}", any(unknown));
}

/// Langfuse's two fields, and those of our own errors beside them.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "LangfuseRefusal")]
struct Refusal {
    message: String,
    error: &'static str,
    #[serde(flatten)]
    problem: Problem,
}

/// The Python SDK sends a write again after 409, so only a lost race may have that status.
fn refuse(error: &Error) -> Response {
    let (kind, class) = match error.kind {
        ErrorKind::Conflict if [Code::LostRace, Code::StaleLabel, Code::StaleVersion].contains(&error.code) => {
            (error.kind, "LangfuseConflictError")
        }
        ErrorKind::Malformed | ErrorKind::Refused | ErrorKind::Conflict => {
            (ErrorKind::Malformed, "InvalidRequestError")
        }
        ErrorKind::TooLarge => (error.kind, "InvalidRequestError"),
        ErrorKind::Unauthenticated => (error.kind, "UnauthorizedError"),
        ErrorKind::Forbidden => (error.kind, "ForbiddenError"),
        ErrorKind::NotFound => (error.kind, "LangfuseNotFoundError"),
        ErrorKind::Busy => (error.kind, "RateLimitError"),
        _ => (error.kind, "InternalServerError"),
    };
    let error = error.clone().with_kind(kind);
    let refusal = Refusal { message: error.to_string(), error: class, problem: Problem::from(&error) };
    failed(&error, Json(refusal).write())
}

impl Output for fetch::Answer {
    fn write(self) -> Response {
        json_response(self.0)
    }

    fn describe(operation: &mut Operation) {
        operation.answer::<wire::Prompt>(200, "The prompt");
    }
}

impl Output for writes::Deleted {
    fn write(self) -> Response {
        let response = Response::builder().status(204).header(crate::server::http::REVISION, self.revision);
        response.body(Default::default()).expect("the status and the header are valid")
    }

    fn describe(operation: &mut Operation) {
        operation.empty_answer(204, "Done");
    }
}
