//! Reading JSON from users, with errors that name the field and the line.

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::{Error, Result, limits};

/// A JSON object whose keys keep their order.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Text that is not JSON is `Malformed`; JSON of the wrong shape is `Refused`.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    check_depth(bytes)?;
    // Tracking the path costs on every key, so it is done only to explain a failure.
    serde_json::from_slice(bytes).map_err(|error| explain::<T>(bytes, &error))
}

fn explain<T: DeserializeOwned>(bytes: &[u8], error: &serde_json::Error) -> Error {
    let text = error.to_string();
    let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
    let line = error.line();
    if error.classify() != Category::Data {
        return Error::malformed("invalid_json", format!("invalid JSON at column {}: {message}", error.column()))
            .on_line(line);
    }
    let refusal = Error::refused("invalid_field", without_value(message)).on_line(line);
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes)) {
        Err(error) if error.path().iter().next().is_some() => refusal.in_field(error.path()),
        _ => refusal,
    }
}

/// Serde quotes a string of the wrong type in full, and it may be a secret or a variable's value.
fn without_value(message: &str) -> String {
    match message.rsplit_once("\", expected ") {
        Some((start, expected)) if start.starts_with("invalid type: string \"") => {
            format!("invalid type: string, expected {expected}")
        }
        _ => message.into(),
    }
}

pub fn check_depth(bytes: &[u8]) -> Result<()> {
    // Most bodies have too few brackets to matter, and counting them is far quicker than the scan.
    if memchr::memchr2_iter(b'{', b'[', bytes).nth(limits::JSON_DEPTH).is_none() {
        return Ok(());
    }
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (offset, byte) in bytes.iter().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            let message = format!("the JSON is nested too deep; the limit is {} levels", limits::JSON_DEPTH);
            return Err(Error::refused("too_deep", message).on_line(line_at(bytes, offset)));
        }
    }
    Ok(())
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1
}
