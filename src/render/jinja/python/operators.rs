//! Binary operators.

use std::cmp::Ordering;

use super::{Value, compare, format, number, print};
use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::work;

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    pub fn holds(self, left: &Value, right: &Value) -> Result<bool> {
        let ordered = |test: fn(Ordering) -> bool| Ok(compare::order(left, right)?.is_some_and(test));
        match self {
            Self::Equal => compare::equal(left, right),
            Self::NotEqual => compare::equal(left, right).map(|equal| !equal),
            Self::Less => ordered(Ordering::is_lt),
            Self::LessOrEqual => ordered(Ordering::is_le),
            Self::Greater => ordered(Ordering::is_gt),
            Self::GreaterOrEqual => ordered(Ordering::is_ge),
            Self::In => compare::contains(right, left),
            Self::NotIn => compare::contains(right, left).map(|found| !found),
        }
    }
}

impl Arithmetic {
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) {
            return number::integers(self, left, right);
        }
        if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
            return number::floats(self, left, right).map(Value::Float);
        }
        let result = match self {
            Self::Add => add(left, right)?,
            Self::Multiply => match (left.as_int(), right.as_int()) {
                (Some(times), _) => repeat(right, times)?,
                (_, Some(times)) => repeat(left, times)?,
                _ => None,
            },
            Self::Remainder if left.as_str().is_some() => Some(format::percent(left, right)?),
            _ => None,
        };
        if let Some(result) = result {
            return Ok(result);
        }
        let symbol = ["+", "-", "*", "/", "//", "%", "**"][self as usize];
        let left = left.defined()?.type_name();
        let right = right.defined()?.type_name();
        invalid(format!("`{symbol}` does not work on {left} and {right}"))
    }
}

fn add(left: &Value, right: &Value) -> Result<Option<Value>> {
    let chain = |left: &[Value], right: &[Value]| {
        work::build(size_of_val(left) + size_of_val(right)).map(|()| [left, right].concat())
    };
    Ok(Some(match (left, right) {
        (Value::Str(left), Value::Str(right)) => concat(left, right)?.into(),
        (Value::Str(_) | Value::Markup(_), Value::Str(_) | Value::Markup(_)) => {
            Value::Markup(concat(&print::escaped(left)?, &print::escaped(right)?)?.into())
        }
        (Value::List(left), Value::List(right)) => Value::list(chain(&left.read(), &right.read())?),
        (Value::Fixed(a, left), Value::Fixed(b, right)) if a.is_tuple() && b.is_tuple() => {
            Value::tuple(chain(left, right)?)
        }
        _ => return Ok(None),
    }))
}

pub fn concat(left: &str, right: &str) -> Result<String> {
    work::build(left.len() + right.len()).map(|()| [left, right].concat())
}

fn repeat(value: &Value, times: i128) -> Result<Option<Value>> {
    let cycle = |items: &[Value]| {
        let count = usize::try_from(times.max(0)).unwrap_or(usize::MAX).saturating_mul(items.len());
        work::build(count.saturating_mul(size_of::<Value>()))
            .map(|()| items.iter().cycle().take(count).cloned().collect())
    };
    Ok(Some(match value {
        Value::Str(text) | Value::Markup(text) => value.like(work::repeat(text, times)?),
        Value::List(list) => Value::list(cycle(&list.read())?),
        Value::Fixed(kind, items) if kind.is_tuple() => Value::tuple(cycle(items)?),
        _ => return Ok(None),
    }))
}
