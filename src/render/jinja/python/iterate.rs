//! Looping over values, and generators.

use std::sync::Arc;

use parking_lot::Mutex;

use super::{Key, Shared, Value, value::Map};
use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::work::{self, ITEM, STEP};

/// Takes each item only when asked, so it sees what the template has changed by then.
pub type Cursor = Box<dyn Iterator<Item = Result<Value>> + Send>;

/// What `keys()`, `values()` or `items()` shows of a dict.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Keys,
    Values,
    Items,
}

impl View {
    fn entry(self, (key, value): (&Key, &Value)) -> Result<Value> {
        match self {
            Self::Keys => Ok(key.0.clone()),
            Self::Values => Ok(value.clone()),
            Self::Items => work::charge(2 * ITEM).map(|()| Value::tuple(vec![key.0.clone(), value.clone()])),
        }
    }

    fn cursor(self, dict: Shared<Map>) -> Cursor {
        let size = dict.read().len();
        Box::new((0..).map_while(move |at| match dict.read() {
            map if map.len() != size => Some(invalid("the dict changed its size during a loop over it")),
            map => map.get_index(at).map(|entry| self.entry(entry)),
        }))
    }
}

/// Items that can be read once.
pub struct Generator(Mutex<Cursor>);

impl Generator {
    fn next(&self) -> Option<Result<Value>> {
        self.0.try_lock().map_or_else(|| Some(invalid("a generator reads itself")), |mut cursor| cursor.next())
    }
}

impl Value {
    /// As in Python, nothing happens, and nothing fails, until the first item is asked for.
    pub fn generator<I>(start: impl FnOnce() -> Result<I> + Send + 'static) -> Result<Self>
    where
        I: Iterator<Item = Result<Value>> + Send + 'static,
    {
        let started = std::iter::once_with(start).flat_map(|started| -> Cursor {
            match started {
                Ok(items) => Box::new(items),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        });
        work::charge(8 * ITEM).map(|()| Self::Generator(Arc::new(Generator(Mutex::new(Box::new(started))))))
    }

    pub fn cursor(&self) -> Result<Cursor> {
        let items: Cursor = match self.clone() {
            Self::Blank => Box::new(std::iter::empty()),
            Self::List(list) => Box::new((0..).map_while(move |at| list.item(at).map(Ok))),
            Self::Fixed(_, items) => Box::new((0..items.len()).map(move |at| Ok(items[at].clone()))),
            Self::Dict(dict) => View::Keys.cursor(dict),
            Self::View(view, dict) => view.cursor(dict),
            Self::Generator(generator) => Box::new(std::iter::from_fn(move || generator.next())),
            Self::Str(text) | Self::Markup(text) => Box::new((0..).scan(0, move |at, _: usize| {
                let c = text[*at..].chars().next()?;
                *at += c.len_utf8();
                Some(work::charge(ITEM).map(|()| c.into()))
            })),
            _ => return Err(self.is_not("something to loop over")),
        };
        work::charge(ITEM)?;
        Ok(Box::new(items.map(|item| work::charge(2 * STEP).and(item))))
    }

    /// All the items at once. Pays for one look at each.
    pub fn items(&self) -> Result<Arc<Vec<Value>>> {
        match self.as_sequence() {
            Some(items) => work::charge(items.len() * STEP).map(|()| items),
            None => self.to_vec().map(Arc::new),
        }
    }

    pub fn to_vec(&self) -> Result<Vec<Value>> {
        self.cursor()?.collect()
    }

    pub fn pair(&self) -> Result<[Value; 2]> {
        self.to_vec()?.try_into().or_else(|_| invalid("expected pairs of a key and a value"))
    }

    /// The pairs of keys and values of a dict.
    pub fn entries(&self) -> Result<Self> {
        match self {
            Self::Dict(dict) => Ok(Self::View(View::Items, dict.clone())),
            _ => Err(self.is_not("a dict")),
        }
    }
}
