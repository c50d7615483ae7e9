//! The messages of a request to OpenAI's Chat Completions API. It finds a stable prefix by itself.

use serde_json::{Value, json};

use super::{in_message, invalid, is_blank, parts_of, text_at, text_part};
use crate::model::{Object, ROLES, Result};
use crate::render::Output;

pub fn add_messages(request: &mut Object, output: &Output) -> Result<()> {
    let system = (!output.system.trim().is_empty()).then(|| json!({"role": "system", "content": output.system}));
    let mut messages = Vec::from_iter(system);
    for (index, message) in output.messages.iter().enumerate() {
        add(message, &mut messages).map_err(in_message(index))?;
    }
    request.insert("messages".into(), messages.into());
    Ok(())
}

fn add(written: &Value, messages: &mut Vec<Value>) -> Result<()> {
    let role = text_at(written, "/role")?;
    match role {
        "tool" => drop(text_at(written, "/tool_call_id")?),
        "function" => drop(text_at(written, "/name")?),
        _ if ROLES.contains(&role) => {}
        _ => return Err(invalid(format!("`role` must be one of {}", ROLES.join(", ")))),
    }
    // The SDK writes out an answer with fields that it refuses in a request.
    let mut fields = written.as_object().cloned().unwrap_or_default();
    fields.retain(|key, value| key == "content" || !value.is_null() && *value != json!([]));
    let mut message = Value::Object(fields);
    if written["content"].is_string() {
        messages.push(message);
        return Ok(());
    }

    let mut parts = Vec::new();
    let mut calls = Vec::new();
    for block in parts_of(&written["content"])? {
        match text_at(&block, "/type")? {
            "tool_use" if role == "assistant" => calls.push(tool_call(&block)?),
            "tool_result" if role == "user" => messages.push(tool_result(&block, &mut parts)?),
            // Signed for the model that wrote it, and of no use to another.
            "thinking" | "redacted_thinking" => {}
            _ if is_blank(&block) => {}
            _ => parts.push(part(block)?),
        }
    }
    if role != "user" && parts.iter().any(|part| part["type"] != "text" && part["type"] != "refusal") {
        return Err(invalid("OpenAI takes images, files and audio only from the user"));
    }
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let says_more = ["tool_calls", "function_call", "refusal", "audio"].iter().any(|key| message.get(key).is_some());
    match role {
        _ if !parts.is_empty() => message["content"] = parts.into(),
        "tool" | "function" => message["content"] = "".into(),
        "assistant" if says_more => message.get_mut("content").into_iter().for_each(|content| *content = Value::Null),
        _ => return Ok(()),
    }
    messages.push(message);
    Ok(())
}

fn tool_call(block: &Value) -> Result<Value> {
    let arguments = block.get("input").map_or("{}".into(), Value::to_string);
    let function = json!({"name": text_at(block, "/name")?, "arguments": arguments});
    Ok(json!({"id": text_at(block, "/id")?, "type": "function", "function": function}))
}

/// A tool message holds only text, so the rest of the result goes to `following`, the user's next message.
fn tool_result(block: &Value, following: &mut Vec<Value>) -> Result<Value> {
    let mut texts = Vec::new();
    for inner in parts_of(&block["content"])? {
        match inner["type"] == "text" {
            true => texts.push(text_at(&inner, "/text")?.to_owned()),
            false => following.push(part(inner)?),
        }
    }
    Ok(json!({"role": "tool", "tool_call_id": text_at(block, "/tool_use_id")?, "content": texts.join("\n")}))
}

fn part(mut block: Value) -> Result<Value> {
    let data_url = || -> Result<String> {
        Ok(format!("data:{};base64,{}", text_at(&block, "/source/media_type")?, text_at(&block, "/source/data")?))
    };
    Ok(match (text_at(&block, "/type")?, block["source"]["type"].as_str()) {
        ("text", _) => {
            text_at(&block, "/text")?;
            block
                .as_object_mut()
                .into_iter()
                .for_each(|it| it.retain(|key, _| key != "cache_control" && key != "citations"));
            block
        }
        ("image_url" | "input_audio" | "file" | "refusal", _) => block,
        ("image", Some("url")) => json!({"type": "image_url", "image_url": {"url": text_at(&block, "/source/url")?}}),
        ("image", Some("base64")) => json!({"type": "image_url", "image_url": {"url": data_url()?}}),
        ("document", Some("text")) => text_part(text_at(&block, "/source/data")?),
        ("document", Some("base64")) => {
            json!({"type": "file", "file": {"filename": "document.pdf", "file_data": data_url()?}})
        }
        _ => return Err(invalid("OpenAI has nothing like one of this message's parts")),
    })
}
