//! The errors of templates. None of them may hold a value: only names from the template's text, and types.

use std::fmt::Display;

use crate::model::{Code, Error, Result};

/// Python would raise an exception here.
pub fn invalid<T>(message: impl Display) -> Result<T> {
    Err(Error::new(Code::TemplateError, message))
}

/// Jinja2 would go on, and we cannot give its bytes.
pub fn unsupported(what: impl Display) -> Error {
    Error::new(Code::Unsupported, format!("{what} is not supported"))
}

pub fn undefined(path: &str) -> Error {
    Error::new(Code::UndefinedVariable, format!("{path} is undefined"))
        .hint("give it a value, or guard it with `default` or `is defined`")
}

pub fn syntax(message: impl Display) -> Error {
    Error::new(Code::TemplateSyntax, message)
}

pub fn overflow() -> Error {
    unsupported("an integer of more than 127 bits")
}
