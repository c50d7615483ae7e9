//! Filters on text.

use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::operators::{self, Arithmetic};
use crate::render::jinja::python::{Args, Value, access, print, strings, unicode};
use crate::render::jinja::work::{self, Text};

pub fn center(value: &Value, args: &Args) -> Result<Value> {
    let positional = vec![args.bind(["width"])?[0].or(Value::Int(80))];
    super::string_method(value, "center", &Args { positional, ..Args::default() })
}

pub fn replace(value: &Value, args: &Args) -> Result<Value> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    let old = print::str(old.required()?)?;
    let new = print::str(new.required()?)?;
    strings::replace(&print::str(value)?, &old, &new, count.given().map_or(Ok(-1), Value::int)?).map(Value::from)
}

/// Unlike the method, this starts a word only after a space, a hyphen or an opening bracket.
pub fn title(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    let text = print::str(value)?;
    work::scan(&text)?;
    let mut out = String::with_capacity(text.len());
    for word in text.split_inclusive(|c| unicode::is_space(c) || "-({[<".contains(c)) {
        work::charge(2 * work::STEP + 2 * word.len())?;
        let mut rest = word.chars();
        out.extend(rest.next().into_iter().flat_map(char::to_uppercase));
        out += &rest.as_str().to_lowercase();
    }
    Ok(out.into())
}

pub fn indent(value: &Value, args: &Args) -> Result<Value> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let margin = match width.value.and_then(Value::as_str) {
        Some(margin) => work::repeat(margin, 1)?,
        None => work::repeat(" ", width.int_or(4)?)?,
    };
    let first = first.flag()?;
    let blank = blank.flag()?;
    let text = operators::concat(value.text()?, "\n")?;
    let mut out = Text::default();
    for (number, line) in unicode::lines(&text, false).enumerate() {
        out.push(if number == 0 { "" } else { "\n" })?;
        let indented = if number == 0 { first } else { blank || !line.is_empty() };
        out.push(if indented { &margin } else { "" })?;
        out.push(line)?;
    }
    Ok(value.like(out.0))
}

pub fn truncate(value: &Value, args: &Args) -> Result<Value> {
    let [length, kill_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let length = length.int_or(255)?;
    let end = end.or("...".into());
    let leeway = leeway.given().map_or(Ok(5), Value::int)?;
    let room = length.saturating_sub(end.length()? as i128);
    if room < 0 || leeway < 0 {
        return invalid("the length cannot be less than that of `end`, nor the leeway less than zero");
    }
    if value.length()? as i128 <= length.saturating_add(leeway) {
        return Ok(value.clone());
    }
    work::charge(room as usize * 4)?;
    let kept = access::characters(value.text()?, 0, room as usize);
    let kept = if kill_words.flag()? { kept } else { kept.rsplit_once(' ').map_or(kept, |(words, _)| words) };
    Arithmetic::Add.apply(&value.like(kept), &end)
}

pub fn wordcount(value: &Value, args: &Args) -> Result<Value> {
    let text = print::str(value)?;
    args.none().and_then(|()| work::charge(text.len() * 8))?;
    Ok(text.split(|c| !unicode::is_word(c)).filter(|word| !word.is_empty()).count().into())
}
