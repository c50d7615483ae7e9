//! The earlier turns of a conversation: which are kept, and which to condense.
//!
//! Messages may be in Anthropic's shape or OpenAI's. History is only ever cut between turns, so a tool call
//! and its result stay or go together.

use serde_json::{Value, json};

use super::{Output, Plan, PlannedMessage, tokens};
use crate::model::{Code, DISABLE_EXTENDED_CONTEXT, Error, Object, Result};

/// The placeholder for the tool calls and results of the current turn. It is never history.
const SCRATCHPAD: &str = "scratchpad";
/// What a role and its framing cost.
const MESSAGE_TOKENS: usize = 4;
/// An image or a file costs by what it shows, not by the length of its encoding.
const MEDIA_TOKENS: usize = 1000;
const LONGEST_SUMMARY: usize = 1024;

/// The history of one render.
pub struct History {
    /// The turns that may be condensed, oldest first, as the model gets them.
    turns: Vec<Turn>,
    /// Messages at the start of the caller's list that a summary already stands for.
    replaced: usize,
    summary_tokens: usize,
}

struct Turn {
    /// How many of the caller's messages it is.
    sent: usize,
    messages: Vec<Value>,
}

/// The oldest turns, which a summary should replace.
#[derive(Debug, PartialEq)]
pub struct Cut {
    /// How many messages at the start of the caller's list.
    pub replaces: usize,
    pub turns: usize,
    pub transcript: String,
    /// The room that was left for the summary.
    pub summary_tokens: usize,
    /// False if the rest is over the budget even so.
    pub enough: bool,
}

/// The variable that holds the history, and whether it also holds the current turn because no message follows it.
fn history_variable(plan: &Plan) -> Option<(&str, bool)> {
    let unit = plan.root();
    let placeholders = unit.messages.iter().enumerate().filter_map(|(index, message)| match message {
        PlannedMessage::Placeholder(name) => {
            let asks = |later: &PlannedMessage| matches!(later, PlannedMessage::Text { role, .. } if role == "user");
            Some((name.as_str(), !unit.messages[index..].iter().any(asks)))
        }
        PlannedMessage::Text { .. } => None,
    });
    let threads =
        unit.declared.iter().flatten().filter(|(_, variable)| variable.thread).map(|(name, _)| (name.as_str(), false));
    placeholders.chain(threads).filter(|(name, _)| *name != SCRATCHPAD).min_by_key(|(name, _)| *name != "history")
}

pub fn is_restricted(plan: &Plan) -> bool {
    plan.settings.get(DISABLE_EXTENDED_CONTEXT) == Some(&Value::Bool(true))
}

impl History {
    /// Rewrites the history in `variables`: the `summary`, with the number of messages that it replaces, in
    /// place of those, and without earlier tool activity if the plan's settings say so.
    pub fn prepare(plan: &Plan, variables: &mut Object, summary: Option<(&str, usize)>) -> Result<Self> {
        let invalid = |message: String| Error::new(Code::InvalidSummary, message).in_field("summary");
        let replaced = summary.map_or(0, |(_, replaces)| replaces);
        let lead = summary.map(|(text, _)| json!({"role": "user", "content": format!("<summary_of_earlier_turns>\n{text}\n</summary_of_earlier_turns>")}));
        let mut history = Self { turns: Vec::new(), replaced, summary_tokens: lead.as_ref().map_or(0, message_tokens) };
        let Some((name, holds_current)) = history_variable(plan) else {
            return if lead.is_some() {
                Err(invalid("the prompt has no placeholder for history".into()))
            } else {
                Ok(history)
            };
        };
        let sent = match variables.get_mut(name) {
            Some(Value::Array(sent)) => std::mem::take(sent),
            None | Some(Value::Null) if lead.is_some() => Vec::new(),
            // Filling the plan says what is wrong with it, if anything is.
            _ => return Ok(history),
        };
        if replaced > sent.len() {
            return Err(invalid(format!("it replaces {replaced} messages, and `{name}` has {}", sent.len())));
        }
        if replaced > 0 && sent.get(replaced).is_some_and(|next| !starts_turn(next)) {
            return Err(invalid(format!("`{name}[{replaced}]` is in the middle of a turn"))
                .hint("use the `replaces` that the answer gave"));
        }
        let mut turns: Vec<Turn> = Vec::new();
        for message in sent.into_iter().skip(replaced) {
            match turns.last_mut().filter(|_| !starts_turn(&message)) {
                Some(turn) => turn.messages.push(message),
                None => turns.push(Turn { sent: 0, messages: vec![message] }),
            }
        }
        let current = if holds_current { turns.pop() } else { None };
        for turn in &mut turns {
            turn.sent = turn.messages.len();
            if is_restricted(plan) {
                turn.messages.retain_mut(without_tools);
            }
        }
        let kept = turns.iter().chain(&current).flat_map(|turn| turn.messages.iter().cloned());
        variables.insert(name.into(), lead.into_iter().chain(kept).collect());
        history.turns = turns;
        Ok(history)
    }

    /// The fewest old turns whose summary brings `used` tokens within `budget`. `None` if there is nothing to gain.
    pub fn cut(&self, used: usize, budget: usize) -> Option<Cut> {
        if used <= budget || self.turns.is_empty() {
            return None;
        }
        let summary_tokens = (budget / 10).clamp(32, LONGEST_SUMMARY);
        let mut left = used.saturating_sub(self.summary_tokens) + summary_tokens;
        let mut cut =
            Cut { replaces: self.replaced, turns: 0, transcript: String::new(), summary_tokens, enough: false };
        for turn in &self.turns {
            left = left.saturating_sub(turn.messages.iter().map(message_tokens).sum());
            cut.replaces += turn.sent;
            cut.turns += 1;
            cut.enough = left <= budget;
            // As JSON, a line to a message, so that no text can pass for another speaker's.
            cut.transcript.extend(turn.messages.iter().map(|message| format!("{}\n", without_media(message))));
            if cut.enough {
                break;
            }
        }
        Some(cut)
    }
}

fn kind_of(value: &Value) -> &str {
    value["type"].as_str().unwrap_or_default()
}

fn is_tool_part(part: &Value) -> bool {
    ["tool_use", "tool_result", "tool_call", "function_call", "function_call_output"]
        .iter()
        .any(|kind| kind_of(part).ends_with(kind))
}

fn is_media(part: &Value) -> bool {
    matches!(kind_of(part), "image" | "image_url" | "input_audio" | "file") || part["source"]["type"] == "base64"
}

/// A user's question. Anthropic sends tool results as the user too.
fn starts_turn(message: &Value) -> bool {
    message["role"] == "user" && !message["content"].as_array().is_some_and(|parts| parts.iter().any(is_tool_part))
}

/// Takes tool calls and results out of a message, and says whether anything is left of it.
fn without_tools(message: &mut Value) -> bool {
    if matches!(message["role"].as_str(), Some("tool" | "function")) || is_tool_part(message) {
        return false;
    }
    let Some(fields) = message.as_object_mut() else { return true };
    let mut had_tools = ["tool_calls", "function_call"].map(|key| fields.shift_remove(key)).iter().any(Option::is_some);
    let has_content = match fields.get_mut("content") {
        Some(Value::Array(parts)) => {
            had_tools |= parts.iter().any(is_tool_part);
            // The reasoning that led to a call goes with it.
            parts.retain(|part| !(is_tool_part(part) || had_tools && kind_of(part).ends_with("thinking")));
            !parts.is_empty()
        }
        content => content.and_then(|content| content.as_str()).is_some_and(|text| !text.trim().is_empty()),
    };
    has_content || !had_tools
}

fn without_media(value: &Value) -> Value {
    match value {
        part if part.is_object() && is_media(part) => json!({"type": part["type"]}),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), without_media(value))).collect(),
        Value::Array(items) => items.iter().map(without_media).collect(),
        other => other.clone(),
    }
}

fn value_tokens(value: &Value) -> usize {
    match value {
        Value::String(text) => tokens::estimate(text),
        part if part.is_object() && is_media(part) => MEDIA_TOKENS,
        Value::Object(fields) => fields.values().map(|value| 1 + value_tokens(value)).sum(),
        Value::Array(items) => items.iter().map(value_tokens).sum(),
        _ => 1,
    }
}

fn message_tokens(message: &Value) -> usize {
    MESSAGE_TOKENS + value_tokens(message)
}

/// An estimate for the whole request: system text, messages and tools.
pub fn request_tokens(plan: &Plan, output: &Output) -> usize {
    tokens::estimate(&output.system) + output.messages.iter().chain(&plan.tools).map(message_tokens).sum::<usize>()
}
