//! A version's `params` under the asked vendor's names.

use serde_json::{Value, json};

use super::{invalid, text_at};
use crate::api::Format;
use crate::model::{Object, Result};
use crate::render::Plan;

/// Anthropic requires the field. Every model allows this many, and the SDK does without streaming.
const DEFAULT_MAX_TOKENS: u32 = 4096;

/// The named arguments of each vendor's Python SDK, which refuses any other. It takes those in `extra_body`, and
/// sends them at the top of the body.
#[rustfmt::skip]
const ANTHROPIC: &[&str] = &[
    "cache_control", "container", "inference_geo", "max_tokens", "metadata", "model", "output_config", "service_tier",
    "speed", "stop_sequences", "stream", "thinking", "tool_choice",
];
#[rustfmt::skip]
const OPENAI: &[&str] = &[
    "audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs", "max_completion_tokens",
    "max_tokens", "metadata", "modalities", "model", "n", "parallel_tool_calls", "prediction", "presence_penalty",
    "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "reasoning_effort", "response_format",
    "safety_identifier", "seed", "service_tier", "stop", "store", "stream", "stream_options", "temperature",
    "tool_choice", "top_logprobs", "top_p", "user", "verbosity", "web_search_options",
];
/// Anthropic's API takes these, and its Python SDK no longer names them.
const SAMPLING: &[&str] = &["temperature", "top_k", "top_p"];

pub fn convert(format: Format, plan: &Plan) -> Result<Object> {
    let mut params = plan.params.clone();
    params.retain(|_, value| !value.is_null());
    if let Some(name) = ["system", "messages", "tools"].into_iter().find(|name| params.contains_key(*name)) {
        return Err(invalid(format!("`{name}` is a field of the version, not a parameter")).in_field("params"));
    }
    let choice = ToolChoice::take(&mut params, plan).map_err(|error| error.in_field("params.tool_choice"))?;
    let (own, unnamed, foreign) = match format {
        Format::Anthropic => (ANTHROPIC, SAMPLING, [OPENAI, &[]]),
        Format::Openai => (OPENAI, &[][..], [ANTHROPIC, SAMPLING]),
    };
    match format {
        Format::Anthropic => for_anthropic(&mut params, choice)?,
        Format::Openai => for_openai(&mut params, choice),
    }
    let (mut request, mut extra): (Object, Object) = params.into_iter().partition(|(name, _)| own.contains(&&**name));
    extra.retain(|name, _| unnamed.contains(&&**name) || !foreign.iter().any(|names| names.contains(&&**name)));
    if let Some(Value::Object(written)) = extra.shift_remove("extra_body") {
        extra.extend(written);
    }
    request.extend((!extra.is_empty()).then(|| ("extra_body".into(), extra.into())));
    Ok(request)
}

/// The value under the other vendor's name counts only if there is none under ours.
fn rename(params: &mut Object, theirs: &str, ours: &str) {
    if let Some(value) = params.shift_remove(theirs) {
        params.entry(ours).or_insert(value);
    }
}

fn for_anthropic(params: &mut Object, choice: ToolChoice) -> Result<()> {
    rename(params, "max_completion_tokens", "max_tokens");
    params.entry("max_tokens").or_insert(DEFAULT_MAX_TOKENS.into());
    rename(params, "stop", "stop_sequences");
    if let Some(stop) = params.get_mut("stop_sequences").filter(|stop| stop.is_string()) {
        *stop = json!([stop.take()]);
    }
    if params.get("temperature").and_then(Value::as_f64).is_some_and(|temperature| temperature > 1.0) {
        return Err(invalid("Anthropic takes a temperature from 0 to 1").in_field("params.temperature"));
    }
    if let Some(wanted) = params.shift_remove("response_format").filter(|wanted| wanted["type"] != "text") {
        let schema = wanted.pointer("/json_schema/schema").ok_or_else(|| {
            invalid("Anthropic gives JSON only to a schema")
                .in_field("params.response_format")
                .hint("use `json_schema`")
        })?;
        if let Value::Object(config) = params.entry("output_config").or_insert(json!({})) {
            config.entry("format").or_insert(json!({"type": "json_schema", "schema": schema}));
        }
    }
    let mut written = match choice.mode {
        None if !choice.one_at_a_time => return Ok(()),
        None => json!({"type": "auto"}),
        Some(Mode::Tool(name)) => json!({"type": "tool", "name": name}),
        Some(Mode::Word(word)) => json!({"type": if word == "required" { "any" } else { word }}),
        Some(Mode::Other(_)) => return Err(invalid("Anthropic has no such choice").in_field("params.tool_choice")),
    };
    if choice.one_at_a_time && written["type"] != "none" {
        written["disable_parallel_tool_use"] = true.into();
    }
    params.insert("tool_choice".into(), written);
    Ok(())
}

fn for_openai(params: &mut Object, choice: ToolChoice) {
    rename(params, "stop_sequences", "stop");
    params.retain(|name, value| name != "stop" || *value != json!([]));
    if let Some(schema) = params.get("output_config").and_then(|config| config.pointer("/format/schema")).cloned() {
        let wanted = json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}});
        params.entry("response_format").or_insert(wanted);
    }
    let written = choice.mode.map(|mode| match mode {
        Mode::Tool(name) => json!({"type": "function", "function": {"name": name}}),
        Mode::Word(word) => word.into(),
        Mode::Other(written) => written,
    });
    params.extend(written.map(|written| ("tool_choice".into(), written)));
    params.extend(choice.one_at_a_time.then(|| ("parallel_tool_calls".into(), false.into())));
}

#[derive(Default)]
struct ToolChoice {
    mode: Option<Mode>,
    one_at_a_time: bool,
}

enum Mode {
    /// `auto`, `none` or `required`.
    Word(&'static str),
    Tool(String),
    /// Another of OpenAI's objects.
    Other(Value),
}

impl ToolChoice {
    fn take(params: &mut Object, plan: &Plan) -> Result<Self> {
        let written = params.shift_remove("tool_choice");
        let parallel = params.shift_remove("parallel_tool_calls");
        // Layers may have turned every tool off, and both vendors refuse a choice among none.
        if plan.tools.is_empty() {
            return Ok(Self::default());
        }
        let written = written.unwrap_or_default();
        let tool = |pointer| -> Result<Mode> {
            let real = text_at(&written, pointer)?;
            let renamed = plan.tool_names.iter().find(|(_, name)| *name == real);
            Ok(Mode::Tool(renamed.map_or(real, |(shown, _)| shown).into()))
        };
        let mode = match written.as_str().or(written["type"].as_str()) {
            None if written.is_null() => None,
            Some("auto") => Some(Mode::Word("auto")),
            Some("none") => Some(Mode::Word("none")),
            Some("any" | "required") => Some(Mode::Word("required")),
            Some("tool") => Some(tool("/name")?),
            Some("function") => Some(tool("/function/name")?),
            Some("allowed_tools" | "custom") => Some(Mode::Other(written.clone())),
            _ => return Err(invalid("neither vendor has such a choice")),
        };
        Ok(Self { mode, one_at_a_time: parallel == Some(false.into()) || written["disable_parallel_tool_use"] == true })
    }
}
