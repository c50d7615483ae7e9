//! Values as text: Python's `str` and `repr`, and HTML escapes.

use std::borrow::Cow;

use super::{Kind, Map, Value, unicode};
use crate::model::Result;
use crate::render::jinja::fail::{self, unsupported};
use crate::render::jinja::work::{self, Text};

pub fn str(value: &Value) -> Result<Cow<'_, str>> {
    match value {
        Value::Str(text) | Value::Markup(text) => Ok(Cow::Borrowed(text)),
        Value::Undefined(path) => Err(fail::undefined(path)),
        Value::Blank => Ok(Cow::Borrowed("")),
        _ => repr(value).map(Cow::Owned),
    }
}

/// The value as a string, which stays markup if it was.
pub fn stringify(value: &Value) -> Result<Value> {
    Ok(if value.as_str().is_some() { value.clone() } else { str(value)?.into_owned().into() })
}

pub fn repr(value: &Value) -> Result<String> {
    let mut out = Text::default();
    write(&mut out, value, 0)?;
    Ok(out.0)
}

fn write(out: &mut Text, value: &Value, depth: usize) -> Result<()> {
    let depth = Value::descend(depth)?;
    let sequence = |out: &mut Text, open, items: &[Value], close| {
        out.push(open)?;
        for (at, item) in items.iter().enumerate() {
            out.push(if at == 0 { "" } else { ", " })?;
            write(out, item, depth)?;
        }
        out.push(close)
    };
    let mapping = |out: &mut Text, open, map: &Map, close| {
        out.push(open)?;
        for (at, (key, item)) in map.iter().enumerate() {
            out.push(if at == 0 { "" } else { ", " })?;
            write(out, &key.0, depth)?;
            out.push(": ")?;
            write(out, item, depth)?;
        }
        out.push(close)
    };
    match value {
        Value::Undefined(_) | Value::Blank => out.push("Undefined"),
        Value::None => out.push("None"),
        Value::Bool(flag) => out.push(if *flag { "True" } else { "False" }),
        Value::Int(number) => out.push(&number.to_string()),
        Value::Float(number) => out.push(&float(*number)?),
        Value::Str(text) => out.push(&quote(text)?),
        Value::Markup(text) => out.push(&format!("Markup({})", quote(text)?)),
        Value::List(list) => sequence(out, "[", &list.read(), "]"),
        Value::Fixed(Kind::Tuple | Kind::Group, items) => {
            sequence(out, "(", items, if items.len() == 1 { ",)" } else { ")" })
        }
        Value::View(view, _) => {
            sequence(out, ["dict_keys([", "dict_values([", "dict_items(["][*view as usize], &value.items()?, "])")
        }
        Value::Dict(dict) => mapping(out, "{", &dict.read(), "}"),
        Value::Namespace(fields) => mapping(out, "<Namespace {", &fields.read(), "}>"),
        Value::Fixed(Kind::Range, _) | Value::Generator(_) => {
            Err(unsupported(format!("printing {}", value.type_name())).hint("add `|list` or `|join`"))
        }
        Value::Object(object) => Err(object.unprintable()),
    }
}

/// The shortest digits that read back as `number`, with an exponent below 1e-4 and from 1e16.
pub fn float(number: f64) -> Result<String> {
    work::charge(4 * work::ITEM)?;
    if !number.is_finite() {
        return Ok(number.to_string().to_lowercase());
    }
    // JSON's writer breaks ties between shortest forms as Python does, which Rust's own does not.
    let shortest = serde_json::Value::from(number.abs()).to_string();
    let (mantissa, exponent) = shortest.split_once('e').unwrap_or((&shortest, "0"));
    let sign = if number.is_sign_negative() { "-" } else { "" };
    Ok(match (mantissa.strip_prefix("0.0000"), exponent.parse::<i32>().unwrap_or(0)) {
        (Some(digits), _) if digits.len() == 1 => format!("{sign}{digits}e-05"),
        (Some(digits), _) => format!("{sign}{}.{}e-05", &digits[..1], &digits[1..]),
        (None, 0) => format!("{sign}{mantissa}"),
        (None, exponent) => format!("{sign}{mantissa}e{exponent:+03}"),
    })
}

pub fn quote(text: &str) -> Result<String> {
    work::scan(text)?;
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::with_capacity(text.len() + 2);
    out.push(mark);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => out.extend(c.escape_default()),
            _ if c == mark => out.extend(['\\', c]),
            _ if unicode::is_printable(c) => out.push(c),
            _ => work::charge(work::STEP).map(|()| out.push_str(&code_escape(c)))?,
        }
    }
    out.push(mark);
    Ok(out)
}

pub fn code_escape(c: char) -> String {
    match c as u32 {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ 0x100..0x10000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// Python's `ascii`.
pub fn ascii(value: &Value) -> Result<String> {
    Ok(repr(value)?.chars().map(|c| if c.is_ascii() { c.to_string() } else { code_escape(c) }).collect())
}

/// The text made safe for HTML, unless it is markup already.
pub fn escaped(value: &Value) -> Result<Cow<'_, str>> {
    let text = str(value)?;
    if matches!(value, Value::Markup(_)) {
        return Ok(text);
    }
    work::build(text.len() * 5)?;
    Ok(htmlize::escape_text(&*text).replace('"', "&#34;").replace('\'', "&#39;").into())
}
