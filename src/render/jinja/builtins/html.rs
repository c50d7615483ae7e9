//! Filters for HTML and URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::{Args, Value, print, unicode};

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub fn escape(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    if matches!(value, Value::Markup(_)) { Ok(value.clone()) } else { Ok(Value::Markup(print::escaped(value)?.into())) }
}

pub fn striptags(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    let text = without_tags(&print::str(value)?);
    let words: Vec<_> = text.split(unicode::is_space).filter(|word| !word.is_empty()).collect();
    Ok(htmlize::unescape(words.join(" ")).into_owned().into())
}

fn without_tags(mut text: &str) -> String {
    let mut out = String::new();
    while let Some((before, tag)) = text.split_once('<')
        && let Some((_, after)) =
            tag.strip_prefix("!--").map_or_else(|| tag.split_once('>'), |rest| rest.split_once("-->"))
    {
        out += before;
        text = after;
    }
    out + text
}

pub fn urlencode(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    let encode = |value: &Value, set| print::str(value).map(|text| utf8_percent_encode(&text, set).to_string());
    let pairs = match value {
        Value::Dict(_) => value.entries()?.to_vec()?,
        Value::List(_) | Value::Fixed(..) | Value::View(..) | Value::Generator(_) => value.to_vec()?,
        _ => return encode(value, IN_PATH).map(Value::from),
    };
    let field = |pair: &Value| {
        let [key, value] = pair.pair()?;
        Ok(format!("{}={}", encode(&key, IN_QUERY)?, encode(&value, IN_QUERY)?).replace("%20", "+"))
    };
    Ok(pairs.iter().map(field).collect::<Result<Vec<_>>>()?.join("&").into())
}

pub fn xmlattr(value: &Value, args: &Args) -> Result<Value> {
    let leading_space = args.bind(["autospace"])?[0].flag_or(true)?;
    let mut out = String::new();
    for (key, item) in value.map()?.iter().filter(|(_, item)| !matches!(item, Value::None) && !item.is_undefined()) {
        if key.0.text()?.contains(|c| matches!(c, '\t'..='\r' | ' ' | '/' | '>' | '=')) {
            return invalid("the name of an attribute holds a space, `/`, `>` or `=`");
        }
        let space = if leading_space || !out.is_empty() { " " } else { "" };
        out += &format!("{space}{}=\"{}\"", print::escaped(&key.0)?, print::escaped(item)?);
    }
    Ok(out.into())
}
