//! The prompts that the cases use.

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::Result;
use crate::servers::Daemon;

/// Reads rotate over this many.
pub const COUNT: usize = 200;
/// 5 KB, with six variables.
pub const ASSISTANT: &str = include_str!("assistant.j2");

pub fn name(number: usize) -> String {
    format!("bench/p{:03}", number % COUNT)
}

pub fn variables() -> Value {
    json!({
        "company": "Example", "user": "u17", "today": "2027-01-04", "is_admin": false, "page": "/projects/billing",
        "tools": ["search_projects", "get_project", "list_deployments", "get_on_call", "update_project"],
    })
}

/// The same text and variables in the `plain` syntax, which has no statements.
pub fn plain_assistant() -> String {
    let text = ASSISTANT.replace("{% if is_admin %}", "Administrator: {{ is_admin }}");
    let text = text.replace("{% for tool in tools %}- {{ tool }}", "{{ tools }}");
    ["{% else %}", "{% endif %}", "{% endfor %}"].iter().fold(text, |text, tag| text.replace(tag, ""))
}

/// The assistant with a macro, which only a worker may render.
pub fn worker_assistant() -> String {
    "{% macro item(text) %}- {{ text }}{% endmacro %}".to_owned()
        + &ASSISTANT.replace("- {{ tool }}", "{{ item(tool) }}")
}

/// 4 KB with no tags, and different for each number.
pub fn text(number: usize) -> String {
    let prose = &ASSISTANT[ASSISTANT.find("Prefer one").expect("the template has this paragraph")..];
    format!("{number:011}\n{prose}{prose}")[..4096].into()
}

pub fn save(name: &str, content: Value) -> Value {
    json!({"name": name, "content": content, "labels": ["stable"]})
}

pub fn render(name: &str) -> Value {
    json!({"ref": name, "variables": variables()})
}

/// Many at a time, so that they share syncs.
pub async fn save_all(daemon: &Daemon, saves: impl Iterator<Item = Value>) -> Result<()> {
    let saved = stream::iter(saves).map(async |save| daemon.post("versions", &save).await.map(drop));
    saved.buffer_unordered(32).try_collect().await
}

/// Gives each of the prompts a new stable version.
pub async fn publish(daemon: &Daemon, content: impl Fn(usize) -> Value) -> Result<()> {
    save_all(daemon, (0..COUNT).map(|number| save(&name(number), content(number)))).await
}
