//! The body that is sent to a provider.

use serde_json::{Value, json};

use super::{ModelEndpoint, decisions};
use crate::api::Format;
use crate::model::{Code, Driver, Error, Kind, Result};
use crate::render::{Output, Plan, request};

impl ModelEndpoint {
    /// The shape of a chat request to a provider with this driver.
    pub fn format_of(driver: Driver) -> Format {
        if driver == Driver::Anthropic { Format::Anthropic } else { Format::Openai }
    }

    /// A decision is never streamed.
    pub fn body(&self, plan: &Plan, output: &Output, stream: bool) -> Result<Value> {
        let chat = |plan: &Plan, output: &Output, stream| {
            request::build(Self::format_of(self.driver), plan, output, None)
                .and_then(|arguments| self.chat_body(arguments, stream))
        };
        match plan.kind {
            Kind::Generative => chat(plan, output, stream),
            Kind::Decision if output.questions.is_empty() => {
                Err(Error::new(Code::NoQuestions, "a decision with no questions cannot be run"))
            }
            Kind::Decision if self.model.structured_output => {
                let (plan, output) = decisions::as_chat(plan, output);
                chat(&plan, &output, false)
            }
            Kind::Decision => {
                let state = if output.state.is_null() { &json!("") } else { &output.state };
                Ok(json!({"model": self.model.model_id, "state": state, "questions": output.questions}))
            }
        }
    }

    /// What the vendor's SDK would send for these `arguments`. The catalogue has the last word on the model.
    pub fn chat_body(&self, arguments: Value, stream: bool) -> Result<Value> {
        let Value::Object(mut body) = arguments else { unreachable!("a request is an object") };
        if let Some(Value::Object(extra)) = body.shift_remove("extra_body") {
            body.extend(extra);
        }
        let has_messages = body.get("messages").and_then(Value::as_array).is_some_and(|all| !all.is_empty());
        if !has_messages {
            return Err(Error::new(Code::NoMessages, "the prompt renders no message for the model to answer")
                .hint("add a user message to the version's `messages`"));
        }
        body.retain(|name, _| !matches!(name.as_str(), "stream" | "stream_options"));
        body.shift_insert(0, "model".into(), self.model.model_id.as_str().into());
        // OpenAI's reasoning models refuse the old name, and not every compatible server knows the new one.
        if self.driver == Driver::Openai
            && let Some(most) = body.shift_remove("max_tokens")
        {
            body.entry("max_completion_tokens").or_insert(most);
        }
        if stream {
            body.insert("stream".into(), true.into());
            if self.driver != Driver::Anthropic {
                body.insert("stream_options".into(), json!({"include_usage": true}));
            }
        }
        Ok(body.into())
    }
}
