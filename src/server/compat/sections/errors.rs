//! Errors as the section API's clients expect them: everything under `detail`.

use axum::response::Response;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Code, Error, ErrorKind};
use crate::server::http::{ErrorStyle, failed, json_response};

pub const STYLE: ErrorStyle = ErrorStyle {
    write,
    describe: |operation| operation.answer_as::<SectionApiError>("default", "application/json", "Refused or failed"),
};

#[derive(Serialize, JsonSchema)]
struct SectionApiError {
    /// A list for 422, else one text.
    detail: ErrorDetail,
    /// As in the native API.
    code: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum ErrorDetail {
    Text(String),
    Invalid([InvalidInput; 1]),
}

#[derive(Serialize, JsonSchema)]
struct InvalidInput {
    #[serde(rename = "type")]
    kind: String,
    /// `body` or `query`, then the field.
    loc: Vec<String>,
    msg: String,
    /// Always null: input can hold a secret.
    input: (),
}

fn write(error: &Error) -> Response {
    let error = match error.code {
        Code::InvalidJson => error.clone().with_kind(ErrorKind::Refused),
        Code::SectionExists => error.clone().with_kind(ErrorKind::Malformed),
        _ => error.clone(),
    };
    let detail = match error.kind {
        ErrorKind::Refused => ErrorDetail::Invalid([invalid_input(&error)]),
        _ => ErrorDetail::Text(error.to_string()),
    };
    let body = serde_json::to_vec(&SectionApiError { detail, code: error.code.to_string() });
    failed(&error, json_response(body.expect("an error has only string keys")))
}

fn invalid_input(error: &Error) -> InvalidInput {
    let missing = error.message.strip_prefix("missing field ").map(|field| field.trim_matches('`'));
    let part = if error.code == Code::InvalidQuery { "query" } else { "body" };
    InvalidInput {
        kind: if missing.is_some() { "missing".into() } else { error.code.to_string() },
        loc: [Some(part), error.place.field.as_deref(), missing].into_iter().flatten().map(Into::into).collect(),
        msg: error.to_string(),
        input: (),
    }
}
