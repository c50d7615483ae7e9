//! The tests that follow `is`.

use super::Builtin;
use crate::model::Result;
use crate::render::jinja::fail::unsupported;
use crate::render::jinja::objects::Object;
use crate::render::jinja::python::operators::{Arithmetic, Comparison};
use crate::render::jinja::python::{Args, Value, compare, print, strings};

/// A test that is true of the values that match a pattern.
macro_rules! kind {
    ($name:literal, $pattern:pat) => {
        Builtin($name, |value, args| args.none().map(|()| matches!(value, $pattern).into()))
    };
}

macro_rules! comparison {
    ($name:literal, $comparison:ident) => {
        Builtin($name, |value, args| Comparison::$comparison.holds(value, args.one("seq")?).map(Value::from))
    };
}

pub static TESTS: &[Builtin] = &[
    Builtin("defined", |value, args| args.none().map(|()| (!value.is_undefined()).into())),
    kind!("undefined", Value::Undefined(_) | Value::Blank),
    kind!("none", Value::None),
    kind!("boolean", Value::Bool(_)),
    kind!("true", Value::Bool(true)),
    kind!("false", Value::Bool(false)),
    kind!("integer", Value::Int(_)),
    kind!("float", Value::Float(_)),
    kind!("number", Value::Bool(_) | Value::Int(_) | Value::Float(_)),
    kind!("string", Value::Str(_) | Value::Markup(_)),
    kind!("escaped", Value::Markup(_)),
    kind!("mapping", Value::Dict(_)),
    Builtin("sequence", |value, args| args.none().map(|()| is_sequence(value).into())),
    Builtin("iterable", iterable),
    Builtin("callable", callable),
    Builtin("odd", |value, args| args.none().and_then(|()| leaves(value, &Value::Int(2), 1))),
    Builtin("even", |value, args| args.none().and_then(|()| leaves(value, &Value::Int(2), 0))),
    Builtin("divisibleby", |value, args| leaves(value, args.one("num")?, 0)),
    Builtin("lower", |value, args| strings::call(&print::stringify(value)?, "islower", args)),
    Builtin("upper", |value, args| strings::call(&print::stringify(value)?, "isupper", args)),
    Builtin("filter", |value, _| names(value, |name| super::find(super::FILTERS, name))),
    Builtin("test", |value, _| names(value, |name| super::find(TESTS, name))),
    Builtin("sameas", same_as),
    comparison!("in", In),
    comparison!("==", Equal),
    comparison!("eq", Equal),
    comparison!("equalto", Equal),
    comparison!("!=", NotEqual),
    comparison!("ne", NotEqual),
    comparison!("<", Less),
    comparison!("lt", Less),
    comparison!("lessthan", Less),
    comparison!("<=", LessOrEqual),
    comparison!("le", LessOrEqual),
    comparison!(">", Greater),
    comparison!("gt", Greater),
    comparison!("greaterthan", Greater),
    comparison!(">=", GreaterOrEqual),
    comparison!("ge", GreaterOrEqual),
];

fn is_sequence(value: &Value) -> bool {
    matches!(value, Value::Blank | Value::Str(_) | Value::Markup(_) | Value::Dict(_)) || value.as_sequence().is_some()
}

fn iterable(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    Ok(Value::Bool(match value {
        Value::Undefined(_) => return Err(value.is_not("defined")),
        Value::Object(object) => matches!(**object, Object::Loop(_)),
        _ => is_sequence(value) || matches!(value, Value::View(..) | Value::Generator(_)),
    }))
}

fn callable(value: &Value, args: &Args) -> Result<Value> {
    let is_function = matches!(value, Value::Object(object) if !matches!(**object, Object::Cycler(..)));
    args.none().map(|()| (is_function || value.is_undefined()).into())
}

fn leaves(value: &Value, divisor: &Value, rest: i128) -> Result<Value> {
    // On a string, `%` would format, at a cost that the allow-list does not expect of a test.
    if value.as_str().is_some() {
        return Err(value.is_not("a number"));
    }
    compare::equal(&Arithmetic::Remainder.apply(value, divisor)?, &Value::Int(rest)).map(Value::from)
}

fn names(value: &Value, find: fn(&str) -> Option<&Builtin>) -> Result<Value> {
    Ok(value.defined()?.as_str().and_then(find).is_some().into())
}

fn same_as(value: &Value, args: &Args) -> Result<Value> {
    match (value, args.one("other")?) {
        (Value::Int(left @ -5..=256), Value::Int(right)) => Ok((left == right).into()),
        (Value::Int(_) | Value::Float(_) | Value::Str(_) | Value::Markup(_) | Value::Fixed(..), other)
            if value.type_name() == other.type_name() && compare::equal(value, other)? =>
        {
            Err(unsupported("`sameas` on equal numbers, strings or tuples").hint("use `==`"))
        }
        (_, other) => Ok(compare::identical(value, other).into()),
    }
}
