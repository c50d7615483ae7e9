//! What a provider answered, gathered from one body or from a stream of events.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{failed, malformed, message_of};
use crate::api::ToolCall;
use crate::model::{Code, Driver, Result, Usage, json};

#[derive(Default)]
pub struct Reply {
    pub model: Option<String>,
    pub text: String,
    pub usage: Usage,
    /// TypeSafe's, not yet checked.
    pub answers: Value,
    /// By their place in the message.
    calls: BTreeMap<u64, PartialCall>,
    /// Why the model stopped, in the vendor's word.
    stop: Option<String>,
    refusal: String,
    /// A stream has had its last event.
    pub(super) is_closed: bool,
}

#[derive(Default)]
struct PartialCall {
    id: String,
    name: String,
    /// JSON, which a stream sends in pieces.
    arguments: String,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = (u64, &Value)> {
    (0..).zip(value.as_array().into_iter().flatten())
}

fn parse(data: &str) -> Result<Value> {
    let value: Value = json::parse(data.as_bytes()).map_err(|error| malformed(&error.message))?;
    match value["error"].is_null() {
        true => Ok(value),
        false => Err(failed(Code::ProviderError, format!("reported an error: {}", message_of(&value)))),
    }
}

impl Reply {
    pub(super) fn read_body(&mut self, driver: Driver, body: &str) -> Result<()> {
        if body.trim().is_empty() {
            return Err(failed(Code::ReplyEmpty, "sent an empty reply"));
        }
        let mut body = parse(body)?;
        let (field, is_there) = match driver {
            Driver::Typesafe => ("answers", body["answers"].is_object()),
            Driver::Anthropic => ("content", body["content"].is_array()),
            Driver::Openai | Driver::OpenaiCompatible => ("choices", body["choices"].is_array()),
        };
        if !is_there {
            return Err(malformed(format!("it has no `{field}`")));
        }
        match driver {
            Driver::Typesafe => {
                self.note(&body, "input_tokens", "output_tokens");
                self.answers = body["answers"].take();
            }
            Driver::Anthropic => self.read_message(&body),
            Driver::Openai | Driver::OpenaiCompatible => self.read_completion(&body, "message"),
        }
        Ok(())
    }

    pub(super) fn read_event(&mut self, driver: Driver, data: &str) -> Result<()> {
        if data == "[DONE]" {
            self.is_closed = true;
            return Ok(());
        }
        let event = parse(data)?;
        let index = event["index"].as_u64().unwrap_or_default();
        let delta = &event["delta"];
        match text(&event["type"]) {
            _ if driver != Driver::Anthropic => self.read_completion(&event, "delta"),
            "message_start" => self.read_message(&event["message"]),
            "content_block_start" => self.read_block(index, &event["content_block"]),
            "content_block_delta" => match self.calls.get_mut(&index) {
                Some(call) => call.arguments += text(&delta["partial_json"]),
                None => self.text += text(&delta["text"]),
            },
            "message_delta" => {
                self.read_message(&event);
                self.read_message(delta);
            }
            "message_stop" => self.is_closed = true,
            // Anthropic may add types of event at any time.
            _ => {}
        }
        Ok(())
    }

    /// Takes the model and the usage, if `value` has them. A stream's counts are running totals.
    fn note(&mut self, value: &Value, input: &str, output: &str) {
        let count = |name: &str| value["usage"][name].as_u64();
        // Anthropic leaves these out of its input tokens. The others have no such fields.
        let cached = ["cache_creation_input_tokens", "cache_read_input_tokens"].into_iter().filter_map(count);
        let input = count(input).map(|fresh| cached.fold(fresh, u64::saturating_add));
        self.usage.input_tokens = self.usage.input_tokens.max(input);
        self.usage.output_tokens = self.usage.output_tokens.max(count(output));
        self.model = value["model"].as_str().map(Into::into).or(self.model.take());
    }

    fn read_message(&mut self, message: &Value) {
        self.note(message, "input_tokens", "output_tokens");
        items(&message["content"]).for_each(|(index, block)| self.read_block(index, block));
        self.stop = message["stop_reason"].as_str().map(Into::into).or(self.stop.take());
    }

    fn read_block(&mut self, index: u64, block: &Value) {
        match text(&block["type"]) {
            "text" => self.text += text(&block["text"]),
            "tool_use" => {
                // In a stream the input starts as `{}`, and its text follows.
                let input = Some(&block["input"]).filter(|it| it.as_object().is_some_and(|it| !it.is_empty()));
                let id = text(&block["id"]).into();
                let name = text(&block["name"]).into();
                self.calls.insert(
                    index,
                    PartialCall { id, name, arguments: input.map(Value::to_string).unwrap_or_default() },
                );
            }
            _ => {}
        }
    }

    /// `part` is `message` in a whole completion, and `delta` in a chunk.
    fn read_completion(&mut self, completion: &Value, part: &str) {
        self.note(completion, "prompt_tokens", "completion_tokens");
        let is_first = |choice: &&Value| choice["index"].as_u64().unwrap_or_default() == 0;
        let Some(choice) = items(&completion["choices"]).map(|(_, choice)| choice).find(is_first) else { return };
        self.text += text(&choice[part]["content"]);
        self.refusal += text(&choice[part]["refusal"]);
        for (place, piece) in items(&choice[part]["tool_calls"]) {
            let call = self.calls.entry(piece["index"].as_u64().unwrap_or(place)).or_default();
            for (field, value) in [(&mut call.id, &piece["id"]), (&mut call.name, &piece["function"]["name"])] {
                if field.is_empty() {
                    *field = text(value).into();
                }
            }
            call.arguments += text(&piece["function"]["arguments"]);
        }
        self.stop = choice["finish_reason"].as_str().map(Into::into).or(self.stop.take());
    }

    pub(super) fn has_ended(&self) -> bool {
        self.is_closed || self.stop.is_some()
    }

    /// Fails unless the model finished an answer.
    pub(super) fn check(&self) -> Result<()> {
        match self.stop.as_deref() {
            _ if !self.refusal.is_empty() => Err(failed(Code::ModelRefused, format!("refused: {}", self.refusal))),
            Some(stop @ ("refusal" | "content_filter")) => {
                Err(failed(Code::ModelRefused, format!("refused (`{stop}`)")))
            }
            Some(stop @ ("max_tokens" | "length" | "model_context_window_exceeded" | "pause_turn")) => {
                Err(failed(Code::ReplyCutOff, format!("cut the reply off (`{stop}`)"))
                    .hint("raise `params.max_tokens`, or shorten the prompt"))
            }
            Some("schema_enforcement_failed") => Err(malformed("the model did not keep to the schema")),
            _ if self.text.trim().is_empty() && self.calls.is_empty() && self.answers.is_null() => {
                Err(failed(Code::ReplyEmpty, "sent an empty reply"))
            }
            _ => Ok(()),
        }
    }

    /// For a caller that has no use for a tool call.
    pub fn only_text(&self) -> Result<String> {
        let text = Some(self.text.trim()).filter(|text| !text.is_empty());
        text.map(Into::into).ok_or_else(|| failed(Code::ReplyEmpty, "sent a reply with no text"))
    }

    /// `real_names` has the real name of each tool that the model saw under another.
    pub fn tool_calls(&self, real_names: &IndexMap<String, String>) -> Result<Vec<ToolCall>> {
        let whole = |PartialCall { id, name, arguments }: &PartialCall| {
            let arguments = json::parse(if arguments.is_empty() { "{}" } else { arguments }.as_bytes());
            let arguments = arguments.map_err(|_| malformed("the arguments of a tool call are not JSON"))?;
            Ok(ToolCall { id: id.clone(), name: real_names.get(name).unwrap_or(name).clone(), arguments })
        };
        self.calls.values().map(whole).collect()
    }
}
