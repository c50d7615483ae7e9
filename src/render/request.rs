//! The body of a request to a vendor's API, as the vendor's SDK takes it.
//!
//! Tools, parameters and history may be written in either vendor's shape. What is already in the asked shape
//! passes through. No error here repeats a part of a message, since history is a variable's value.

mod anthropic;
mod openai;
mod params;
mod tools;

use serde_json::Value;

use super::{Output, Plan};
use crate::api::Format;
use crate::model::{Code, Error, Kind, Result};

/// `model` is the vendor's id for the model, if the version names one.
pub fn build(format: Format, plan: &Plan, output: &Output, model: Option<&str>) -> Result<Value> {
    if plan.kind == Kind::Decision {
        return Err(invalid("a decision is no chat request").hint("leave out `format`"));
    }
    let mut request = params::convert(format, plan)?;
    let tools = plan.tools.iter().enumerate();
    let tools =
        tools.map(|(index, tool)| tools::convert(format, tool).map_err(|it| it.in_field(format!("tools[{index}]"))));
    let mut tools: Vec<Value> = tools.collect::<Result<_>>()?;
    match format {
        Format::Anthropic => anthropic::add_messages(&mut request, &mut tools, output)?,
        Format::Openai => openai::add_messages(&mut request, output)?,
    }
    request.extend((!tools.is_empty()).then(|| ("tools".into(), tools.into())));
    if let Some(model) = model {
        request.shift_insert(0, "model".into(), model.into());
    }
    Ok(request.into())
}

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidRequest, format!("cannot make a request in this format: {message}"))
}

fn in_message(index: usize) -> impl Fn(Error) -> Error {
    move |error| error.in_field(format!("messages[{index}]"))
}

/// The string at a JSON pointer.
fn text_at<'a>(value: &'a Value, pointer: &str) -> Result<&'a str> {
    let missing = || invalid(format!("`{}` is missing or is not a string", pointer[1..].replace('/', ".")));
    value.pointer(pointer).and_then(Value::as_str).ok_or_else(missing)
}

fn text_part(text: &str) -> Value {
    serde_json::json!({"type": "text", "text": text})
}

/// A message's or a tool result's content as a list. Both vendors write a text part alike.
fn parts_of(content: &Value) -> Result<Vec<Value>> {
    match content {
        Value::Null => Ok(Vec::new()),
        Value::String(text) => Ok(vec![text_part(text)]),
        Value::Array(parts) if parts.iter().all(|part| part["type"].is_string()) => Ok(parts.clone()),
        _ => Err(invalid("`content` must be a string, or a list of parts that each have a `type`")),
    }
}

fn is_blank(part: &Value) -> bool {
    part["type"] == "text" && part["text"].as_str().is_some_and(|text| text.trim().is_empty())
}
