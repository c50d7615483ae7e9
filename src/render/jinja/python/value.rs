//! The values that a template sees.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap};
use parking_lot::Mutex;

use super::compare;
use super::iterate::{Generator, View};
use crate::model::{Code, Error, Result};
use crate::render::jinja::fail;
use crate::render::jinja::objects::Object;
use crate::render::jinja::work::{self, STEP};

/// How deep a walk follows values inside values. A value that holds itself ends here.
const DEPTH: usize = 200;

#[derive(Clone)]
pub enum Value {
    /// Fails when it is used, and says what was missing.
    Undefined(Arc<str>),
    /// The result of an inline `if` without `else`: undefined, but usable as an empty value.
    Blank,
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(Arc<str>),
    /// Text from `safe` or `escape`, which escapes whatever is added to it.
    Markup(Arc<str>),
    List(Shared<Vec<Value>>),
    Fixed(Kind, Arc<Vec<Value>>),
    Dict(Shared<Map>),
    View(View, Shared<Map>),
    Namespace(Shared<Map>),
    Generator(Arc<Generator>),
    Object(Arc<Object>),
}

/// Collections that cannot be changed.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tuple,
    /// A pair from `groupby`.
    Group,
    Range,
}

impl Kind {
    pub fn is_tuple(self) -> bool {
        matches!(self, Self::Tuple | Self::Group)
    }
}

pub type Map = IndexMap<Key, Value>;

/// A collection that every holder sees change. Readers take a snapshot, so no lock is held while they work.
#[derive(Clone)]
pub struct Shared<T>(Arc<Mutex<Arc<T>>>);

impl<T: Clone + 'static> Shared<T> {
    pub fn new(content: impl Into<Arc<T>>) -> Self {
        Self(Arc::new(Mutex::new(content.into())))
    }

    pub fn read(&self) -> Arc<T> {
        self.0.lock().clone()
    }

    pub fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn change<R>(&self, undo: &mut Undo, change: impl FnOnce(&mut T) -> R) -> R {
        undo.0.entry(self.address()).or_insert_with(|| {
            let shared = self.clone();
            let before = self.read();
            Box::new(move || *shared.0.lock() = before)
        });
        change(Arc::make_mut(&mut self.0.lock()))
    }
}

impl Shared<Vec<Value>> {
    pub fn item(&self, at: usize) -> Option<Value> {
        self.0.lock().get(at).cloned()
    }
}

/// Takes back every change when dropped. So no section sees another's changes to a variable, and no cycle of
/// references outlives its render.
#[derive(Default)]
pub struct Undo(HashMap<usize, Box<dyn FnOnce()>>);

impl Drop for Undo {
    fn drop(&mut self) {
        self.0.drain().for_each(|(_, restore)| restore());
    }
}

impl Value {
    pub fn list(items: Vec<Value>) -> Self {
        Self::List(Shared::new(items))
    }

    pub fn tuple(items: Vec<Value>) -> Self {
        Self::Fixed(Kind::Tuple, items.into())
    }

    pub fn dict(map: Map) -> Self {
        Self::Dict(Shared::new(map))
    }

    /// `text` as the same kind of string as this value.
    pub fn like(&self, text: impl Into<Arc<str>>) -> Self {
        if matches!(self, Self::Markup(_)) { Self::Markup(text.into()) } else { Self::Str(text.into()) }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) | Self::Markup(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(flag) => Some(i128::from(*flag)),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            _ => self.as_int().map(|number| number as f64),
        }
    }

    /// The items of what can be indexed by position, strings aside.
    pub fn as_sequence(&self) -> Option<Arc<Vec<Value>>> {
        match self {
            Self::List(list) => Some(list.read()),
            Self::Fixed(_, items) => Some(items.clone()),
            _ => None,
        }
    }

    pub fn text(&self) -> Result<&str> {
        self.as_str().ok_or_else(|| self.is_not("a string"))
    }

    pub fn int(&self) -> Result<i128> {
        self.as_int().ok_or_else(|| self.is_not("an integer"))
    }

    pub fn map(&self) -> Result<Arc<Map>> {
        match self {
            Self::Dict(dict) => Ok(dict.read()),
            _ => Err(self.is_not("a dict")),
        }
    }

    pub fn is_undefined(&self) -> bool {
        matches!(self, Self::Undefined(_) | Self::Blank)
    }

    pub fn defined(&self) -> Result<&Self> {
        match self {
            Self::Undefined(path) => Err(fail::undefined(path)),
            Self::Blank => Err(fail::undefined("the result of an inline `if` without `else`")),
            _ => Ok(self),
        }
    }

    /// The error for a value of the wrong type.
    pub fn is_not(&self, wanted: &str) -> Error {
        let wrong = || Error::new(Code::TemplateError, format!("expected {wanted}, not {}", self.type_name()));
        self.defined().err().unwrap_or_else(wrong)
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Undefined(_) | Self::Blank => "an undefined value",
            Self::None => "None",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Str(_) | Self::Markup(_) => "a string",
            Self::List(_) => "a list",
            Self::Fixed(Kind::Tuple | Kind::Group, _) => "a tuple",
            Self::Fixed(Kind::Range, _) => "a range",
            Self::View(..) => "a view of a dict",
            Self::Dict(_) => "a dict",
            Self::Namespace(_) => "a namespace",
            Self::Generator(_) => "a generator",
            Self::Object(object) => object.type_name(),
        }
    }

    pub fn is_true(&self) -> Result<bool> {
        Ok(match self {
            Self::Undefined(path) => return Err(fail::undefined(path)),
            Self::Blank | Self::None => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) | Self::Markup(text) => !text.is_empty(),
            Self::List(_) | Self::Fixed(..) | Self::Dict(_) | Self::View(..) => self.length()? > 0,
            Self::Namespace(_) | Self::Generator(_) | Self::Object(_) => true,
        })
    }

    pub fn length(&self) -> Result<usize> {
        match self {
            Self::Blank => Ok(0),
            Self::Str(text) | Self::Markup(text) => work::charge(text.len() / 4).map(|()| text.chars().count()),
            Self::List(list) => Ok(list.read().len()),
            Self::Fixed(_, items) => Ok(items.len()),
            Self::Dict(dict) | Self::View(_, dict) => Ok(dict.read().len()),
            Self::Generator(_) => Err(self.is_not("a string, list or dict").hint("put `|list` before it")),
            _ => Err(self.is_not("a string, list or dict")),
        }
    }

    /// Pays for one step of a walk into nested values.
    pub fn descend(depth: usize) -> Result<usize> {
        work::charge(STEP)?;
        if depth < DEPTH { Ok(depth + 1) } else { Err(fail::unsupported(format!("a value over {DEPTH} levels deep"))) }
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::None,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => {
                number.as_i128().map_or_else(|| Self::Float(number.as_f64().unwrap_or(f64::NAN)), Self::Int)
            }
            Json::String(text) => text.as_str().into(),
            Json::Array(items) => Self::list(items.iter().map(Self::from).collect()),
            Json::Object(fields) => {
                Self::dict(fields.iter().map(|(key, value)| (key.as_str().into(), value.into())).collect())
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<char> for Value {
    fn from(character: char) -> Self {
        Self::Str(character.encode_utf8(&mut [0; 4])[..].into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count as i128)
    }
}

/// A value that Python can hash. `1`, `1.0` and `True` are one key.
#[derive(Clone)]
pub struct Key(pub Value);

impl Key {
    pub fn new(value: &Value) -> Result<Self> {
        Self::check(value, 0).map(|()| Self(value.clone()))
    }

    fn check(value: &Value, depth: usize) -> Result<()> {
        let depth = Value::descend(depth)?;
        match value {
            Value::Str(text) | Value::Markup(text) => work::charge(text.len()),
            Value::Blank | Value::None | Value::Bool(_) | Value::Int(_) | Value::Float(_) => Ok(()),
            Value::Fixed(_, items) => items.iter().try_for_each(|item| Self::check(item, depth)),
            _ => Err(value.is_not("a string, number or tuple as a key")),
        }
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match &self.0 {
            Value::Str(text) | Value::Markup(text) => text.hash(state),
            Value::Fixed(_, items) => items.iter().for_each(|item| Self(item.clone()).hash(state)),
            Value::Float(number) if *number != (*number as i128) as f64 => number.to_bits().hash(state),
            Value::Float(number) => (*number as i128).hash(state),
            other => other.as_int().unwrap_or_default().hash(state),
        }
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        // Keys can always be compared. If the budget ends here, the next charge fails too.
        compare::equal(&self.0, &other.0).unwrap_or(false)
    }
}

impl Eq for Key {}

impl Equivalent<Key> for str {
    fn equivalent(&self, key: &Key) -> bool {
        key.0.as_str() == Some(self)
    }
}
