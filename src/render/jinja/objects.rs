//! Values that can be called: global functions, methods, macros, cyclers and joiners.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::fail::{self, invalid, overflow, unsupported};
use super::loops::Loop;
use super::python::{Args, Kind, Shared, Value, collections, print, strings};
use super::run::{Run, Scope};
use super::tree::{Macro, Name};
use super::work;
use crate::model::{Error, Result};

pub enum Object {
    Global(Global),
    Method(Value, Name),
    /// With the scope that it was defined in.
    Macro(Arc<Macro>, Arc<Scope>),
    Loop(Arc<Loop>),
    Cycler(Vec<Value>, AtomicUsize),
    /// The separator, and whether the first call has been made.
    Joiner(Value, AtomicBool),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Global {
    Range,
    Dict,
    Namespace,
    Cycler,
    Joiner,
    Lipsum,
    Project,
}

impl Global {
    pub const ALL: [(&str, Self); 7] = [
        ("range", Self::Range),
        ("dict", Self::Dict),
        ("namespace", Self::Namespace),
        ("cycler", Self::Cycler),
        ("joiner", Self::Joiner),
        ("lipsum", Self::Lipsum),
        ("project", Self::Project),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(known, _)| *known == name).map(|(_, global)| global)
    }

    /// Used as data, such a name was meant as a variable.
    fn as_missing_variable(self) -> Error {
        fail::undefined(&format!("`{}`", Self::ALL[self as usize].0))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}

impl Object {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Global(_) | Self::Joiner(..) => "a function",
            Self::Method(..) => "a method",
            Self::Macro(..) => "a macro",
            Self::Loop(_) => "the `loop` variable",
            Self::Cycler(..) => "a cycler",
        }
    }

    /// Python would print an address or an internal name.
    pub fn unprintable(&self) -> Error {
        match self {
            Self::Global(global) => global.as_missing_variable(),
            Self::Method(_, name) => unsupported(format!("printing the method `{name}`"))
                .hint(format!("call it with `.{name}()`, or read a key of that name with `['{name}']`")),
            _ => unsupported(format!("printing {}", self.type_name())),
        }
    }

    /// `own` is this object as a value.
    pub fn attribute(&self, own: &Value, name: &str) -> Result<Option<Value>> {
        match (self, name) {
            (Self::Cycler(items, at), "current") => Ok(Some(items[at.load(Relaxed)].clone())),
            (Self::Cycler(..), "next" | "reset") => Ok(Some(Self::Method(own.clone(), name.into()).into())),
            (Self::Macro(defined, _), "name") => Ok(Some(Value::Str(defined.name.clone()))),
            (Self::Macro(defined, _), "arguments") => {
                Ok(Some(Value::tuple(defined.parameters.iter().map(|(name, _)| Value::Str(name.clone())).collect())))
            }
            (Self::Global(global), _) => Err(global.as_missing_variable()),
            // JSON schemas have a key `items`, and templates ask for `schema.items.type is defined`.
            (Self::Method(..), _) if !name.starts_with("__") => Ok(None),
            _ => Err(unsupported(format!("this way to read an attribute of {}", self.type_name()))),
        }
    }
}

impl Run<'_> {
    pub fn call(&mut self, object: &Object, args: &Args) -> Result<Value> {
        match object {
            Object::Global(global) => self.call_global(*global, args),
            Object::Macro(defined, home) => self.call_macro(defined, home, args),
            Object::Loop(state) => self.recurse(state, args),
            Object::Joiner(separator, used) => {
                args.none().map(|()| if used.swap(true, Relaxed) { separator.clone() } else { "".into() })
            }
            Object::Cycler(..) => invalid("a cycler cannot be called; call its method `next`"),
            Object::Method(Value::Object(owner), name) => match &**owner {
                Object::Loop(state) => self.loop_method(state, name, args),
                Object::Cycler(items, at) if &**name == "next" => {
                    Ok(items[at.swap((at.load(Relaxed) + 1) % items.len(), Relaxed)].clone())
                }
                Object::Cycler(_, at) => args.none().map(|()| at.store(0, Relaxed)).map(|()| Value::None),
                _ => unreachable!("only loops and cyclers have methods"),
            },
            Object::Method(text @ (Value::Str(_) | Value::Markup(_)), name) => strings::call(text, name, args),
            Object::Method(collection, name) => collections::call(collection, name, args, &mut self.undo),
        }
    }

    fn call_global(&mut self, global: Global, args: &Args) -> Result<Value> {
        match global {
            Global::Range => range(args),
            Global::Dict => collections::from_arguments(args).map(Value::dict),
            Global::Namespace => collections::from_arguments(args).map(|fields| Value::Namespace(Shared::new(fields))),
            Global::Cycler if args.positional.is_empty() => invalid("it needs at least one item"),
            Global::Cycler => Ok(Object::Cycler(args.positional.clone(), AtomicUsize::new(0)).into()),
            Global::Joiner => Ok(Object::Joiner(args.bind(["sep"])?[0].or(", ".into()), AtomicBool::new(false)).into()),
            Global::Lipsum => Err(unsupported("`lipsum`")),
            Global::Project => {
                let id = match args.one("id")? {
                    id @ (Value::Str(_) | Value::Int(_)) => print::str(id)?,
                    other => return Err(other.is_not("a string or an integer as the id")),
                };
                let Some(lookup) = &self.inputs.project else { return invalid("projects cannot be looked up here") };
                lookup(&id).map(|document| Value::from(&document)).map_err(|error| self.foreign(error))
            }
        }
    }
}

fn range(args: &Args) -> Result<Value> {
    let [first, second, step] = args.bind(["start", "stop", "step"])?;
    let first = first.required()?.int()?;
    let step = step.int_or(1)?;
    let (start, stop) = second.value.map_or(Ok((0, first)), |stop| stop.int().map(|stop| (first, stop)))?;
    if step == 0 {
        return invalid("the step cannot be zero");
    }
    let distance = stop.checked_sub(start).ok_or_else(overflow)?;
    let count = if (distance < 0) == (step < 0) { distance.unsigned_abs().div_ceil(step.unsigned_abs()) } else { 0 };
    work::build(usize::try_from(count).unwrap_or(usize::MAX).saturating_mul(size_of::<Value>()))?;
    Ok(Value::Fixed(Kind::Range, Arc::new((0..count as i128).map(|at| Value::Int(start + at * step)).collect())))
}
