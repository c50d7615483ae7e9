//! The arguments of a call, matched to parameters by position or name.

use std::sync::Arc;

use super::{Key, Map, Value};
use crate::model::Result;
use crate::render::jinja::fail::invalid;

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Value>,
    pub named: Vec<(Arc<str>, Value)>,
    /// The first argument is written out in the template, so an error may quote it.
    pub quotable: bool,
}

#[derive(Clone, Copy)]
pub struct Arg<'a> {
    name: &'static str,
    pub value: Option<&'a Value>,
}

impl Args {
    pub fn bind<const N: usize>(&self, names: [&'static str; N]) -> Result<[Arg<'_>; N]> {
        let mismatch = || match names.as_slice() {
            [] => invalid("it takes no arguments"),
            _ => invalid(format!("the arguments do not fit its parameters, which are: {}", names.join(", "))),
        };
        if self.positional.len() > N {
            return mismatch();
        }
        let mut bound = std::array::from_fn(|at| Arg { name: names[at], value: self.positional.get(at) });
        for (name, value) in &self.named {
            match bound.iter_mut().find(|arg: &&mut Arg| arg.name == &**name) {
                Some(arg) if arg.value.is_none() => arg.value = Some(value),
                _ => return mismatch(),
            }
        }
        Ok(bound)
    }

    pub fn none(&self) -> Result<()> {
        self.bind([]).map(drop)
    }

    pub fn one(&self, name: &'static str) -> Result<&Value> {
        self.bind([name])?[0].required()
    }

    pub fn named_map(&self) -> Map {
        self.named.iter().map(|(name, value)| (Key(Value::Str(name.clone())), value.clone())).collect()
    }

    /// What is left for an inner call after the first `count` arguments.
    pub fn after(&self, count: usize) -> Self {
        let positional = self.positional.iter().skip(count).cloned().collect();
        Self { positional, named: self.named.clone(), quotable: false }
    }
}

impl<'a> Arg<'a> {
    pub fn required(self) -> Result<&'a Value> {
        self.value.map_or_else(|| invalid(format!("the argument `{}` is missing", self.name)), Ok)
    }

    /// For a parameter whose default is `None`.
    pub fn given(self) -> Option<&'a Value> {
        self.value.filter(|value| !matches!(value, Value::None))
    }

    pub fn or(self, default: Value) -> Value {
        self.value.cloned().unwrap_or(default)
    }

    pub fn flag(self) -> Result<bool> {
        self.flag_or(false)
    }

    pub fn flag_or(self, default: bool) -> Result<bool> {
        self.value.map_or(Ok(default), Value::is_true)
    }

    pub fn int_or(self, default: i128) -> Result<i128> {
        self.value.map_or(Ok(default), Value::int)
    }

    pub fn text(self) -> Result<&'a str> {
        self.required()?.text()
    }

    pub fn text_or(self, default: &'a str) -> Result<&'a str> {
        self.value.map_or(Ok(default), Value::text)
    }
}
