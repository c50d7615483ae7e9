//! Equality, order and membership.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{Key, Value, View};
use crate::model::Result;
use crate::render::jinja::fail::{self, invalid, unsupported};
use crate::render::jinja::work;

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    equal_at(left, right, 0)
}

fn equal_at(left: &Value, right: &Value, depth: usize) -> Result<bool> {
    let depth = Value::descend(depth)?;
    let all_equal = |left: &[Value], right: &[Value]| {
        Ok(left.len() == right.len() && first_difference(left, right, depth)?.is_none())
    };
    match (left, right) {
        (Value::Undefined(path), _) | (_, Value::Undefined(path)) => Err(fail::undefined(path)),
        (Value::Str(left) | Value::Markup(left), Value::Str(right) | Value::Markup(right)) => {
            work::charge(left.len().min(right.len()) / 8).map(|()| left == right)
        }
        (Value::List(left), Value::List(right)) => all_equal(&left.read(), &right.read()),
        (Value::Fixed(a, left), Value::Fixed(b, right)) if a.is_tuple() == b.is_tuple() => all_equal(left, right),
        (Value::View(..), Value::View(..)) => Err(unsupported("comparing two views of dicts")),
        (Value::Dict(left), Value::Dict(right)) => {
            let left = left.read();
            let right = right.read();
            if left.len() != right.len() {
                return Ok(false);
            }
            for (key, value) in left.iter() {
                match right.get(&Key::new(&key.0)?) {
                    Some(other) if equal_at(value, other, depth)? => {}
                    _ => return Ok(false),
                }
            }
            Ok(true)
        }
        _ => Ok(numbers(left, right).map_or_else(|| identical(left, right), |order| order == Some(Ordering::Equal))),
    }
}

fn first_difference(left: &[Value], right: &[Value], depth: usize) -> Result<Option<usize>> {
    for (at, (left, right)) in left.iter().zip(right).enumerate() {
        if !equal_at(left, right, depth)? {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

/// Python's `is`, for the values whose identity does not depend on its interpreter.
pub fn identical(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::None, Value::None) | (Value::Blank, Value::Blank) => true,
        (Value::Bool(left), Value::Bool(right)) => left == right,
        (Value::List(left), Value::List(right)) => left.address() == right.address(),
        (Value::Dict(left), Value::Dict(right)) | (Value::Namespace(left), Value::Namespace(right)) => {
            left.address() == right.address()
        }
        (Value::Generator(left), Value::Generator(right)) => Arc::ptr_eq(left, right),
        (Value::Object(left), Value::Object(right)) => Arc::ptr_eq(left, right),
        _ => false,
    }
}

/// `None` unless both are numbers; `Some(None)` if one is NaN.
fn numbers(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    let a = left.as_float()?;
    let b = right.as_float()?;
    // Large integers that differ can round to one float.
    let exact = || left.as_int().unwrap_or(a as i128).cmp(&right.as_int().unwrap_or(b as i128));
    Some(a.partial_cmp(&b).map(|order| order.then_with(exact)))
}

pub fn order(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    let sequences = |left: &[Value], right: &[Value]| match first_difference(left, right, 0)? {
        Some(at) => order(&left[at], &right[at]),
        None => Ok(Some(left.len().cmp(&right.len()))),
    };
    work::charge(work::STEP)?;
    match (left.defined()?, right.defined()?) {
        (Value::Str(left) | Value::Markup(left), Value::Str(right) | Value::Markup(right)) => {
            work::charge(left.len().min(right.len()) / 8).map(|()| Some(left.cmp(right)))
        }
        (Value::List(left), Value::List(right)) => sequences(&left.read(), &right.read()),
        (Value::Fixed(a, left), Value::Fixed(b, right)) if a.is_tuple() && b.is_tuple() => sequences(left, right),
        (Value::View(..), Value::View(..)) => Err(unsupported("comparing two views of dicts")),
        _ => numbers(left, right).map_or_else(
            || invalid(format!("{} and {} cannot be put in order", left.type_name(), right.type_name())),
            Ok,
        ),
    }
}

pub fn less(left: &Value, right: &Value) -> Result<bool> {
    Ok(order(left, right)? == Some(Ordering::Less))
}

pub fn position(items: &[Value], wanted: &Value) -> Result<Option<usize>> {
    items
        .iter()
        .enumerate()
        .find_map(|(at, item)| equal(item, wanted).map(|same| same.then_some(at)).transpose())
        .transpose()
}

pub fn contains(container: &Value, wanted: &Value) -> Result<bool> {
    match container {
        Value::Str(text) | Value::Markup(text) => {
            let part = wanted.text()?;
            work::charge(text.len() + part.len()).map(|()| text.contains(part))
        }
        Value::View(View::Items, _) if !matches!(wanted, Value::Fixed(..)) => Ok(false),
        Value::List(list) => Ok(position(&list.read(), wanted)?.is_some()),
        Value::Dict(dict) | Value::View(View::Keys, dict) => Ok(dict.read().contains_key(&Key::new(wanted)?)),
        _ => {
            for item in container.cursor()? {
                if equal(&item?, wanted)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
    }
}

/// Python's `sorted`: stable, also in reverse.
pub fn sorted(items: &[Value], reverse: bool, key: impl Fn(&Value) -> Result<Value>) -> Result<Vec<Value>> {
    work::charge(items.len() * 2 * work::ITEM)?;
    let keys = items.iter().map(key).collect::<Result<Vec<_>>>()?;
    let before = |a: usize, b: usize| if reverse { less(&keys[b], &keys[a]) } else { less(&keys[a], &keys[b]) };
    Ok(merge_sort(0..items.len(), &before)?.into_iter().map(|at| items[at].clone()).collect())
}

/// The standard sort can neither stop at an error nor bear an order that is not total.
fn merge_sort(span: std::ops::Range<usize>, before: &impl Fn(usize, usize) -> Result<bool>) -> Result<Vec<usize>> {
    if span.len() < 2 {
        return Ok(span.collect());
    }
    let middle = span.start.midpoint(span.end);
    let mut left = merge_sort(span.start..middle, before)?.into_iter().peekable();
    let mut right = merge_sort(middle..span.end, before)?.into_iter().peekable();
    let mut merged = Vec::with_capacity(span.len());
    while let (Some(&a), Some(&b)) = (left.peek(), right.peek()) {
        merged.extend(if before(b, a)? { right.next() } else { left.next() });
    }
    merged.extend(left.chain(right));
    Ok(merged)
}
