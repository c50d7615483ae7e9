//! The log as a file, a page at a time.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use crate::api::EventView;
use crate::api::audit::{AuditFormat, ExportEvents};
use crate::formats::{CSV_MARK, csv_row};
use crate::model::{Object, Result, limits};
use crate::query::{Filter, Reader};
use crate::registry::{Call, Registry};
use crate::server::http::{Operation, Output, Query, Routes, typed_response};

const JSON_LINES: &str = "application/jsonl";

const CSV: &str = "text/csv; charset=utf-8";
/// Each is a field of an event, but for the last, which holds the other fields as JSON.
const COLUMNS: [&str; 15] = [
    "revision",
    "index",
    "time",
    "actor",
    "actor_token",
    "type",
    "name",
    "scope",
    "label",
    "from",
    "version",
    "proposal",
    "id",
    "reason",
    "details",
];

impl AuditFormat {
    /// What comes before the first event.
    pub fn heading(self) -> String {
        match self {
            Self::Jsonl => String::new(),
            Self::Csv => format!("{CSV_MARK}{}", csv_row(COLUMNS)),
        }
    }

    pub fn line(self, event: &EventView) -> String {
        if self == Self::Jsonl {
            return serde_json::to_string(event).expect("an event has only string keys") + "\n";
        }
        let mut fields = if let Value::Object(fields) = json!(event) { fields } else { Object::new() };
        csv_row(COLUMNS.map(|column| match fields.shift_remove(column) {
            None if column == "details" => json!(fields).to_string(),
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text,
            Some(other) => other.to_string(),
        }))
    }
}

pub fn add(routes: &mut Routes) {
    routes.add("GET /v1/audit", "Export the log", |registry, call, Query::<ExportEvents>(request)| async move {
        // An error breaks the connection, so that part of an export cannot pass for all of it.
        Ok(Export(request.format, Body::from_stream(export(registry, call, request)?)))
    });
}

/// Every event up to the call's revision. It reads only as fast as it is polled, and ends with an error once the token
/// is revoked or has expired.
fn export(
    registry: Arc<Registry>,
    call: Call,
    ExportEvents { format, filter }: ExportEvents,
) -> Result<impl Stream<Item = Result<String>> + Send + 'static> {
    let reader = registry.reader(&call)?;
    let filter = Arc::new(Filter::new(reader, filter)?);
    let pages = stream::try_unfold(reader.span(&filter)?, move |left| {
        let registry = registry.clone();
        let call = call.clone();
        let filter = filter.clone();
        async move {
            if left.is_empty() {
                return Ok(None);
            }
            registry.reader(&registry.call_again(&call.identity())?)?;
            let read = move |reader: Reader| {
                let page = reader.page(&filter, left.clone(), false, limits::PAGE)?;
                let text = page.events.iter().map(|event| format.line(event)).collect();
                Ok(Some((text, page.next.map_or(left.end, |next| next.revision + 1)..left.end)))
            };
            registry.read_aside(call, read).await
        }
    });
    Ok(stream::iter([Ok(format.heading())]).chain(pages))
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
