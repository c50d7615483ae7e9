//! The errors of templates. None of them may hold a value: only names from the template's text, and types.

use std::fmt::Display;

use crate::model::{Error, Result};

pub const TEMPLATE_ERROR: &str = "template_error";

/// Python would raise an exception here.
pub fn invalid<T>(message: impl Display) -> Result<T> {
    Err(Error::refused(TEMPLATE_ERROR, message))
}

/// Jinja2 would go on, and we cannot give its bytes.
pub fn unsupported(what: impl Display) -> Error {
    Error::refused("unsupported", format!("{what} is not supported"))
}

pub fn undefined(path: &str) -> Error {
    Error::refused("undefined_variable", format!("{path} is undefined"))
        .hint("give it a value, or guard it with `default` or `is defined`")
}

pub fn syntax(message: impl Display) -> Error {
    Error::refused("template_syntax", message)
}

pub fn overflow() -> Error {
    unsupported("an integer of more than 127 bits")
}
