//! The system text and messages of a request to Anthropic's Messages API, with its cache marks.

use serde_json::{Value, json};

use super::{in_message, invalid, is_blank, parts_of, text_at, text_part};
use crate::model::{Object, Result, json};
use crate::render::Output;

const MARK: &str = "cache_control";
/// The most that the API takes in one request.
const MARKS: usize = 4;

pub fn add_messages(request: &mut Object, tools: &mut [Value], output: &Output) -> Result<()> {
    let mut written: Vec<&Value> = request.get(MARK).into_iter().collect();
    tools.iter().chain(&output.messages).for_each(|value| find_marks(value, &mut written));
    let too_many =
        || invalid(format!("the tools and history hold {} cache marks; the limit is {MARKS}", written.len()));
    let marks_left = MARKS.checked_sub(written.len()).ok_or_else(too_many)?;
    // A mark that lives an hour may not follow one that lives five minutes.
    let mark = written.last().map_or_else(|| json!({"type": "ephemeral"}), |last| (*last).clone());
    let mut builder = Builder { tools, system: Vec::new(), messages: Vec::new(), mark, marks_left };

    builder.add_text(None, &output.system, output.cuts.iter().copied());
    let (hoisted, turns): (Vec<_>, Vec<_>) = (output.messages.iter().enumerate())
        .partition(|(_, message)| matches!(message["role"].as_str(), Some("system" | "developer")));
    for (index, message) in hoisted.into_iter().chain(turns) {
        let cuts = &output.message_cuts[output.message_cuts.partition_point(|(of, _)| *of < index)..];
        let cuts = cuts.iter().take_while(|(of, _)| *of == index).map(|(_, cut)| *cut);
        builder.add_message(message, cuts).map_err(in_message(index))?;
    }

    let Builder { system, mut messages, .. } = builder;
    // The model goes on from a last message of its own, which may not end in whitespace.
    if let Some(last) = messages.last_mut().filter(|last| last["role"] == "assistant") {
        let last_part = last["content"].as_array().map(|parts| format!("/content/{}/text", parts.len() - 1));
        if let Some(Value::String(text)) = last.pointer_mut(last_part.as_deref().unwrap_or("/content")) {
            text.truncate(text.trim_end().len());
        }
    }
    request.extend((!system.is_empty()).then(|| ("system".into(), simplest(system))));
    request.insert("messages".into(), messages.into());
    Ok(())
}

fn find_marks<'a>(value: &'a Value, marks: &mut Vec<&'a Value>) {
    value["content"].as_array().into_iter().flatten().for_each(|part| find_marks(part, marks));
    marks.extend(value.get(MARK).filter(|mark| !mark.is_null()));
}

/// One unmarked text as a string, and anything else as a list.
fn simplest(mut blocks: Vec<Value>) -> Value {
    match &mut blocks[..] {
        [Value::Object(block)] if block.len() == 2 && block.contains_key("text") => block["text"].take(),
        _ => blocks.into(),
    }
}

/// Filled in the order in which the API caches: tools, system, messages.
struct Builder<'a> {
    tools: &'a mut [Value],
    system: Vec<Value>,
    /// None has empty content.
    messages: Vec<Value>,
    mark: Value,
    /// The earliest cuts get them, since a later prefix holds text that changes.
    marks_left: usize,
}

impl Builder<'_> {
    fn add_message(&mut self, message: &Value, cuts: impl Iterator<Item = usize>) -> Result<()> {
        let role = match text_at(message, "/role")? {
            "system" | "developer" => None,
            "tool" => return self.add_result(message),
            role @ ("user" | "assistant") if message["function_call"].is_null() => Some(role),
            _ => return Err(invalid("Anthropic has no such role, and no `function_call`").hint("use `tool_calls`")),
        };
        let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
        if let (Some(text), []) = (message["content"].as_str(), calls) {
            self.add_text(role, text, cuts);
            return Ok(());
        }
        let mut blocks = blocks_of(&message["content"])?;
        blocks.extend(message["refusal"].as_str().map(text_part).filter(|part| !is_blank(part)));
        blocks.extend(calls.iter().map(tool_use).collect::<Result<Vec<_>>>()?);
        match role {
            _ if blocks.is_empty() => {}
            Some(role) => self.messages.push(json!({"role": role, "content": blocks})),
            None if blocks.iter().all(|block| block["type"] == "text") => self.system.extend(blocks),
            None => return Err(invalid("a system message may hold only text")),
        }
        Ok(())
    }

    /// Adds a message, or with no role system text. The API refuses a blank block, so whitespace before a cut joins
    /// the next block, and whitespace after the last one is dropped.
    fn add_text(&mut self, role: Option<&str>, text: &str, cuts: impl Iterator<Item = usize>) {
        let mut blocks = Vec::new();
        let mut start = 0;
        for cut in cuts {
            match text.get(start..cut).filter(|piece| !piece.trim().is_empty()) {
                Some(piece) if self.marks_left > 0 => {
                    blocks.push(json!({"type": "text", "text": piece, MARK: self.mark}));
                    start = cut;
                    self.marks_left -= 1;
                }
                None if blocks.is_empty() => self.mark_what_came_before(),
                _ => {}
            }
        }
        blocks.extend(Some(text_part(&text[start..])).filter(|rest| !is_blank(rest)));
        match role {
            _ if blocks.is_empty() => {}
            Some(role) => self.messages.push(json!({"role": role, "content": simplest(blocks)})),
            None => self.system.extend(blocks),
        }
    }

    fn mark_what_came_before(&mut self) {
        if self.marks_left == 0 {
            return;
        }
        let last = match self.messages.last_mut().map(|message| &mut message["content"]) {
            Some(content) => {
                if let Some(text) = content.as_str() {
                    *content = json!([text_part(text)]);
                }
                content.as_array_mut().and_then(|blocks| blocks.last_mut())
            }
            None => self.system.last_mut().or(self.tools.last_mut()),
        };
        let takes_mark = |block: &Value| !matches!(block["type"].as_str(), Some("thinking" | "redacted_thinking"));
        if let Some(block) = last.filter(|block| takes_mark(block) && block[MARK].is_null()) {
            block[MARK] = self.mark.clone();
            self.marks_left -= 1;
        }
    }

    /// The results of one turn's calls go in one message.
    fn add_result(&mut self, message: &Value) -> Result<()> {
        let mut result = json!({"type": "tool_result", "tool_use_id": text_at(message, "/tool_call_id")?});
        let blocks = blocks_of(&message["content"])?;
        if !blocks.is_empty() {
            result["content"] = simplest(blocks);
        }
        let open = self.messages.last_mut().and_then(|last| last["content"].as_array_mut());
        match open.filter(|blocks| blocks.last().is_some_and(|last| last["type"] == "tool_result")) {
            Some(blocks) => blocks.push(result),
            None => self.messages.push(json!({"role": "user", "content": [result]})),
        }
        Ok(())
    }
}

fn tool_use(call: &Value) -> Result<Value> {
    let input: Option<Object> = match &call["function"]["arguments"] {
        Value::String(text) if !text.trim().is_empty() => json::parse(text.as_bytes()).ok(),
        Value::String(_) | Value::Null => Some(Object::new()),
        other => other.as_object().cloned(),
    };
    let input = input.ok_or_else(|| invalid("the `arguments` of a tool call are not a JSON object"))?;
    Ok(
        json!({"type": "tool_use", "id": text_at(call, "/id")?, "name": text_at(call, "/function/name")?, "input": input}),
    )
}

fn blocks_of(content: &Value) -> Result<Vec<Value>> {
    let mut blocks: Vec<Value> = parts_of(content)?.into_iter().map(block).collect::<Result<_>>()?;
    blocks.retain(|block| !is_blank(block));
    Ok(blocks)
}

fn block(mut part: Value) -> Result<Value> {
    Ok(match text_at(&part, "/type")? {
        "text" => text_at(&part, "/text").map(drop).map(|()| part)?,
        "refusal" => text_part(text_at(&part, "/refusal")?),
        "image_url" => json!({"type": "image", "source": source(text_at(&part, "/image_url/url")?)}),
        "file" => json!({"type": "document", "source": source(text_at(&part, "/file/file_data")?)}),
        "input_audio" => return Err(invalid("Anthropic takes no audio")),
        "tool_result" => {
            match &part["content"] {
                Value::Array(_) => part["content"] = blocks_of(&part["content"])?.into(),
                Value::Null => drop(part.as_object_mut().map(|fields| fields.shift_remove("content"))),
                _ => {}
            }
            part
        }
        _ => part,
    })
}

fn source(url: &str) -> Value {
    match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((media_type, data)) => json!({"type": "base64", "media_type": media_type, "data": data}),
        None => json!({"type": "url", "url": url}),
    }
}
