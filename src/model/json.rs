//! Reading JSON from users, with errors that name the field and the line.

use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::{Code, Error, Result, limits};

/// An integer with fewer digits fits in 64 bits.
const LONG_DIGITS: usize = 19;

/// A JSON object whose keys keep their order.
pub type Object = serde_json::Map<String, serde_json::Value>;

/// Text that is not JSON is `Malformed`; JSON of the wrong shape is `Refused`.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    check_depth(bytes)?;
    // Tracking the path costs on every key, so it is done only to explain a failure.
    let value = serde_json::from_slice(bytes).map_err(|error| explain::<T>(bytes, &error))?;
    check_integers(bytes).map(|()| value)
}

/// The object or list that `text` is, if it is one.
pub fn structured(text: &str) -> Result<Option<serde_json::Value>> {
    match Some(text).filter(|text| text.trim_start().starts_with(['{', '['])).map(|text| parse(text.as_bytes())) {
        Some(Err(error)) if error.code == Code::IntegerTooLarge => Err(error),
        parsed => Ok(parsed.and_then(Result::ok)),
    }
}

fn explain<T: DeserializeOwned>(bytes: &[u8], error: &serde_json::Error) -> Error {
    let text = error.to_string();
    let message = text.rsplit_once(" at line ").map_or(text.as_str(), |(message, _)| message);
    let line = error.line();
    if error.classify() != Category::Data {
        return Error::new(Code::InvalidJson, format!("invalid JSON at column {}: {message}", error.column()))
            .on_line(line);
    }
    let refusal = Error::new(Code::InvalidField, without_value(message)).on_line(line);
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

/// The bytes that are in no string, with their offsets.
fn outside_strings(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut in_string = false;
    let mut escaped = false;
    bytes.iter().copied().enumerate().filter(move |(_, byte)| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            _ => {}
        }
        !in_string
    })
}

fn check_depth(bytes: &[u8]) -> Result<()> {
    // Most bodies have too few brackets to matter, and counting them is far quicker than the scan.
    if memchr::memchr2_iter(b'{', b'[', bytes).nth(limits::JSON_DEPTH).is_none() {
        return Ok(());
    }
    let mut depth = 0_usize;
    for (offset, byte) in outside_strings(bytes) {
        match byte {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > limits::JSON_DEPTH {
            let message = format!("the JSON is nested too deep; the limit is {} levels", limits::JSON_DEPTH);
            return Err(Error::new(Code::TooDeep, message).on_line(line_at(bytes, offset)));
        }
    }
    Ok(())
}

/// Serde reads an integer of over 64 bits as a float, which prints as other text. `bytes` are valid JSON.
fn check_integers(bytes: &[u8]) -> Result<()> {
    // A long run of digits covers one of these short stretches, so most bodies need one look at each.
    if !bytes.chunks_exact(LONG_DIGITS.div_ceil(2)).any(|stretch| stretch.iter().all(u8::is_ascii_digit)) {
        return Ok(());
    }
    let in_number = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
    let starts =
        outside_strings(bytes).filter(|(at, byte)| in_number(byte) && !bytes[..*at].last().is_some_and(in_number));
    for (offset, _) in starts {
        let written = bytes[offset..].split(|byte| !in_number(byte)).next().unwrap_or_default();
        let written = str::from_utf8(written).unwrap_or_default();
        let is_integer = !written.contains(['.', 'e', 'E']);
        if is_integer && written.parse::<i64>().is_err() && written.parse::<u64>().is_err() {
            return Err(integer_too_large().on_line(line_at(bytes, offset)));
        }
    }
    Ok(())
}

pub fn integer_too_large() -> Error {
    Error::new(Code::IntegerTooLarge, "an integer has over 64 bits, which is the limit").hint("send it as a string")
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(bytes: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1
}
