//! The rules that one version's content must meet on its own.

use std::collections::HashSet;

use serde_json::Value;

use super::name::{check_title, quoted};
use super::{
    Code, Content, DISABLE_EXTENDED_CONTEXT, Details, Error, Kind, Level, Message, Object, ROLES, Result, Syntax, Tool,
    Variable, limits,
};

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidContent, message)
}

/// A code identifier, as Jinja reads it.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// A name that a `plain` placeholder can hold.
pub fn is_key(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_key_character)
}

pub fn is_key_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

impl Content {
    /// Checks all but the templates' own text and the total size, which `Packed::new` knows.
    pub fn validate(&self) -> Result<()> {
        self.validate_shape()?;
        self.validate_sections()?;
        for (index, message) in self.messages.iter().enumerate() {
            validate_message(message).map_err(|error| error.in_field(format!("messages[{index}]")))?;
        }
        let declared = self.variables.as_ref().map_or(0, indexmap::IndexMap::len);
        limits::check_count("variables", declared + self.values.len() + self.settings.len(), limits::VARIABLES)?;
        for (name, variable) in self.variables.iter().flatten() {
            validate_variable(name, variable, self.syntax()).map_err(|error| error.in_field("variables"))?;
        }
        for (id, question) in &self.questions {
            if !(is_identifier(id) && id.is_ascii() && id.len() <= 64) {
                let message = format!("the question id {} must be an identifier of up to 64 characters", quoted(id));
                return Err(invalid(message).in_field("questions"));
            }
            question.validate().map_err(|error| error.in_field(format!("questions.{id}")))?;
        }
        self.model.iter().try_for_each(|model| check_title("model", model))?;
        self.validate_settings()?;
        validate_params(&self.params)?;
        validate_tools(&self.tools)
    }

    fn validate_shape(&self) -> Result<()> {
        let has_text = !self.system.is_empty() || !self.messages.is_empty();
        if self.body.is_some() && has_text {
            return Err(invalid("`body` stands in place of `system` and `messages`: use one or the other"));
        }
        if self.kind() == Kind::Decision && self.has_generative_fields() {
            return Err(invalid(
                "a decision has `state` and `questions`, and no `system`, `messages`, `body`, `tools` or `params`",
            ));
        }
        Ok(())
    }

    fn validate_sections(&self) -> Result<()> {
        let in_messages: usize = self.messages.iter().map(|message| message.content.len().max(1)).sum();
        limits::check_count("sections", self.system.len() + in_messages + self.questions.len(), limits::SECTIONS)?;
        let mut seen = HashSet::new();
        for section in self.sections() {
            check_title("section name", &section.name)?;
            let refuse = |code, message| Err(Error::new(code, message).in_section(&section.name));
            if !seen.insert(&section.name) {
                return refuse(Code::DuplicateSection, "duplicate section name");
            }
            if section.chat_only == Some(true) && section.workflow_only == Some(true) {
                return refuse(
                    Code::InvalidContent,
                    "`chat_only` and `workflow_only` are both set, so it would never appear",
                );
            }
        }
        Ok(())
    }

    fn validate_settings(&self) -> Result<()> {
        for (name, setting) in &self.settings {
            let fault = if !is_key(name) {
                "a setting's name is letters, digits, `_` and `-`"
            } else if name != DISABLE_EXTENDED_CONTEXT {
                continue;
            } else if !setting.value.is_boolean() {
                "this setting is true or false"
            } else if setting.overridable.iter().flatten().any(|level| *level != Level::Project) {
                "this setting is open to the project level only"
            } else {
                continue;
            };
            return Err(invalid(fault).in_field(format!("settings.{}", name.escape_debug())));
        }
        Ok(())
    }
}

fn validate_message(message: &Message) -> Result<()> {
    match (&message.role, &message.placeholder) {
        (Some(role), None) if !ROLES.contains(&role.as_str()) => {
            Err(invalid(format!("unknown role {}; the roles are {}", quoted(role), ROLES.join(", "))))
        }
        (Some(_), None) => Ok(()),
        (None, Some(name)) if !is_key(name) => {
            Err(invalid(format!("the placeholder {} is not a variable name", quoted(name))))
        }
        (None, Some(_)) if message.content.is_empty() => Ok(()),
        _ => Err(invalid("a message has `role` and `content`, or `placeholder` alone")),
    }
}

fn validate_variable(name: &str, variable: &Variable, syntax: Syntax) -> Result<()> {
    let fault = match syntax {
        Syntax::Jinja if name == "project" => "is reserved for the `project()` function".into(),
        Syntax::Jinja if !is_identifier(name) => "must be an identifier: letters, digits and `_`".into(),
        Syntax::Plain if !is_key(name) => "must be letters, digits, `_` and `-`".into(),
        _ if variable.default.as_ref().is_some_and(|default| !variable.kind.accepts(default)) => {
            format!("has a default that is not of its type, `{}`", variable.kind)
        }
        _ => return Ok(()),
    };
    Err(invalid(format!("the variable {} {fault}", quoted(name))))
}

fn validate_params(params: &Object) -> Result<()> {
    for (name, value) in params.iter().filter(|(_, value)| !value.is_null()) {
        let up_to = |most: f64| value.as_f64().is_some_and(|number| (0.0..=most).contains(&number));
        let rule = match name.as_str() {
            "max_tokens" if value.as_u64().is_none_or(|count| count == 0) => "a whole number above 0",
            "temperature" if !up_to(2.0) => "a number from 0 to 2",
            "top_p" if !up_to(1.0) => "a number from 0 to 1",
            "stop_sequences" if !value.as_array().is_some_and(|list| list.iter().all(Value::is_string)) => {
                "a list of strings"
            }
            _ => continue,
        };
        return Err(invalid(format!("`{name}` must be {rule}")).in_field(format!("params.{name}")));
    }
    Ok(())
}

fn validate_tools(tools: &[Tool]) -> Result<()> {
    let mut seen = HashSet::new();
    for (index, tool) in tools.iter().enumerate() {
        let fault = match tool.name() {
            Some(name) if !seen.insert(name) => format!("two tools are named {}", quoted(name)),
            _ if tool.0.get("enabled").is_some_and(|enabled| !enabled.is_boolean()) => {
                "`enabled` is true or false".into()
            }
            _ if tool.0.contains_key("overridable") && tool.overridable().is_none() => {
                "`overridable` is a list of levels".into()
            }
            _ => continue,
        };
        return Err(invalid(fault).in_field(format!("tools[{index}]")));
    }
    Ok(())
}

impl Details {
    pub fn validate(&self) -> Result<()> {
        let bytes = self.description.len() + self.tags.iter().map(String::len).sum::<usize>();
        limits::check_size("the description with the tags", bytes, limits::DETAILS_BYTES)?;
        self.tags.iter().try_for_each(|tag| check_title("tag", tag))
    }
}
