//! Attributes, items and slices. `None` stands for an undefined result, which the caller names.

use std::sync::Arc;

use super::{Key, Kind, Value, collections, strings};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::objects::Object;
use crate::render::jinja::work;

/// Python has these, so calling them undefined would take the wrong branch.
const NUMBER_ATTRIBUTES: [&str; 6] = ["real", "imag", "numerator", "denominator", "is_integer", "bit_length"];

/// `value.name`: an attribute if there is one, or else an item.
pub fn dotted(value: &Value, name: &str) -> Result<Option<Value>> {
    Ok(match (attribute(value, name)?, value) {
        (None, Value::Dict(dict)) => dict.read().get(name).cloned(),
        (found, _) => found,
    })
}

/// `value[key]`: an item if there is one, or else an attribute.
pub fn item(value: &Value, key: &Value) -> Result<Option<Value>> {
    let found = match (value.defined()?, key.as_int()) {
        (Value::Dict(_), _) if matches!(key, Value::List(_) | Value::Dict(_)) => None,
        (Value::Dict(dict), _) => dict.read().get(&Key::new(key)?).cloned(),
        (Value::Str(text) | Value::Markup(text), Some(index)) => {
            let skip = usize::try_from(if index < 0 { -1 - index } else { index }).unwrap_or(usize::MAX);
            work::charge(2 * skip.min(text.len()))?;
            let found = if index < 0 { text.chars().nth_back(skip) } else { text.chars().nth(skip) };
            found.map(|c| value.like(c.to_string()))
        }
        (_, Some(index)) => value.as_sequence().and_then(|items| Some(items[place(index, items.len())?].clone())),
        _ => None,
    };
    match (found, key) {
        (None, Value::Str(name) | Value::Markup(name)) => attribute(value, name),
        // The key is what is missing, so it gives the better message.
        (None, Value::Undefined(_)) => Ok(Some(key.clone())),
        (found, _) => Ok(found),
    }
}

pub fn attribute(value: &Value, name: &str) -> Result<Option<Value>> {
    work::charge(name.len() + work::STEP)?;
    let method = || Some(Object::Method(value.clone(), name.into()).into());
    Ok(match value.defined()? {
        Value::Namespace(fields) => fields.read().get(name).cloned(),
        Value::Object(object) => object.attribute(value, name)?,
        Value::Str(_) | Value::Markup(_) if strings::METHODS.contains(&name) => method(),
        Value::Fixed(Kind::Group, pair) if name == "grouper" => Some(pair[0].clone()),
        Value::Fixed(Kind::Group, pair) if name == "list" => Some(pair[1].clone()),
        _ if collections::methods(value).contains(&name) => method(),
        Value::Dict(dict) if name.starts_with("__") && dict.read().contains_key(name) => None,
        _ if name.starts_with("__") && name.ends_with("__") => {
            return Err(unsupported("a special attribute of Python"));
        }
        Value::Int(_) | Value::Float(_) if NUMBER_ATTRIBUTES.contains(&name) => {
            return Err(unsupported("an attribute of a number"));
        }
        _ => None,
    })
}

/// Where an index, which may count from the end, points.
pub fn place(index: i128, length: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + length as i128 } else { index }).ok().filter(|&at| at < length)
}

/// The same for the bound of a span, which is moved inside.
pub fn bound(index: i128, length: usize) -> usize {
    (if index < 0 { index + length as i128 } else { index }).clamp(0, length as i128) as usize
}

pub fn slice(value: &Value, bounds: &[Value; 3]) -> Result<Value> {
    let number = |at: usize| if matches!(bounds[at], Value::None) { Ok(None) } else { bounds[at].int().map(Some) };
    let sequence = value.as_sequence();
    if sequence.is_none() && value.as_str().is_none() {
        return Err(value.is_not("a string or list to slice"));
    }
    let start = number(0)?;
    let stop = number(1)?;
    let step = number(2)?.unwrap_or(1);
    // The start of a long text is cheap: unless we count from its end, any length that is not too short will do.
    let forwards = [start, stop, Some(step)].into_iter().flatten().all(|number| number >= 0);
    let length = value.as_str().filter(|_| forwards).map_or_else(|| value.length(), |text| Ok(text.len()))?;
    // Going backwards, the span holds its start and not its stop.
    let after = |index: i128| if index == -1 { length } else { bound(index.saturating_add(1), length) };
    let (from, to) = match step {
        0 => return invalid("the step of a slice cannot be zero"),
        1.. => (start.map_or(0, |at| bound(at, length)), stop.map_or(length, |at| bound(at, length))),
        _ => (stop.map_or(0, after), start.map_or(length, after)),
    };
    let to = to.max(from);
    let Some(items) = sequence else {
        let text = value.text()?;
        work::charge(to * 4)?;
        return Ok(value.like(stride::<_, String>(characters(text, from, to).chars(), step)));
    };
    work::charge(size_of_val(&items[from..to]))?;
    let items: Vec<Value> = stride(items[from..to].iter().cloned(), step);
    Ok(match value {
        Value::List(_) => Value::list(items),
        Value::Fixed(Kind::Range, _) => Value::Fixed(Kind::Range, Arc::new(items)),
        _ => Value::tuple(items),
    })
}

fn stride<T, C: FromIterator<T>>(items: impl DoubleEndedIterator<Item = T>, step: i128) -> C {
    let size = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    if step < 0 { items.rev().step_by(size).collect() } else { items.step_by(size).collect() }
}

/// The part of `text` between two counts of characters.
pub fn characters(text: &str, from: usize, to: usize) -> &str {
    let offset = |count| text.char_indices().nth(count).map_or(text.len(), |(at, _)| at);
    &text[offset(from)..offset(to)]
}
