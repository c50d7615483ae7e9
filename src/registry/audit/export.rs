//! The log as a file, a page at a time.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use serde_json::{Value, json};

use super::filter::Filter;
use crate::api::EventView;
use crate::api::audit::{AuditFormat, ExportEvents};
use crate::formats::{CSV_MARK, csv_row};
use crate::model::{Object, Result, limits};
use crate::registry::{Call, Registry, now};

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

impl Registry {
    /// Every event up to the call's revision. It reads only as fast as it is polled, and ends with an error once
    /// the token is revoked or has expired.
    pub fn export_events(
        self: Arc<Self>,
        call: Call,
        ExportEvents { format, filter }: ExportEvents,
    ) -> Result<impl Stream<Item = Result<String>> + Send + 'static> {
        let filter = Arc::new(Filter::new(&call, filter)?);
        let pages = stream::try_unfold(self.span(&call, &filter)?, move |left| {
            let call = call.clone();
            let filter = filter.clone();
            self.clone().read_aside(move |registry| {
                if left.is_empty() {
                    return Ok(None);
                }
                registry.state().check_caller(&call.caller, now())?;
                let page = registry.page(&call, &filter, left.clone(), false, limits::PAGE)?;
                let text = page.events.iter().map(|event| format.line(event)).collect();
                Ok(Some((text, page.next.map_or(left.end, |next| next.revision + 1)..left.end)))
            })
        });
        Ok(stream::iter([Ok(format.heading())]).chain(pages))
    }
}
