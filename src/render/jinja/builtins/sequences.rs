//! Filters on lists, dicts and whatever else can be looped over.

use std::sync::Arc;

use crate::model::Result;
use crate::render::jinja::evaluate::undefined;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::operators::Arithmetic;
use crate::render::jinja::python::{Args, Kind, Value, access, compare, print, strings};
use crate::render::jinja::work;

/// Reads an `attribute` argument such as `author.name` or `0` from each item.
pub struct Getter {
    steps: Vec<Value>,
    default: Option<Value>,
    fold_case: bool,
    missing: Value,
}

impl Getter {
    pub fn new(attribute: Option<&Value>, args: &Args) -> Result<Self> {
        let step = |part: &str| {
            work::charge(work::ITEM + part.len())?;
            let index = part.parse().ok().filter(|_| part.starts_with(|c: char| c.is_ascii_digit()));
            Ok(index.map_or_else(|| part.into(), Value::Int))
        };
        let path = attribute.and_then(Value::as_str);
        let steps = match path {
            Some(path) => path.split('.').map(step).collect::<Result<_>>()?,
            None => attribute.into_iter().filter(|step| !matches!(step, Value::None)).cloned().collect(),
        };
        let first = args.positional.first().or(args.named.first().map(|(_, value)| value));
        let missing = match path.filter(|path| args.quotable && first.and_then(Value::as_str) == Some(path)) {
            Some(path) => undefined(&format!("the attribute `{path}` of an item"))?,
            None => Value::Undefined("an attribute of an item".into()),
        };
        Ok(Self { steps, default: None, fold_case: false, missing })
    }

    pub fn with_case(self, case_sensitive: bool) -> Self {
        Self { fold_case: !case_sensitive, ..self }
    }

    pub fn with_default(self, default: Option<&Value>) -> Self {
        Self { default: default.cloned(), ..self }
    }

    fn exact(&self, item: &Value) -> Result<Value> {
        self.steps.iter().try_fold(item.clone(), |value, step| {
            work::charge(work::STEP)?;
            let found = access::item(&value, step)?.unwrap_or_else(|| self.missing.clone());
            Ok(self.default.clone().filter(|_| found.is_undefined()).unwrap_or(found))
        })
    }

    pub fn get(&self, item: &Value) -> Result<Value> {
        let value = self.exact(item)?;
        if self.fold_case && value.as_str().is_some() {
            return work::charge(work::ITEM).and_then(|()| strings::call(&value, "lower", &Args::default()));
        }
        Ok(value)
    }

    fn all(&self, value: &Value) -> Result<Vec<Value>> {
        value.items()?.iter().map(|item| self.get(item)).collect()
    }
}

fn or_undefined(found: Option<Value>, which: &str) -> Result<Value> {
    found.map_or_else(|| undefined(&format!("the {which} item of an empty sequence")), Ok)
}

pub fn first(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    or_undefined(value.cursor()?.next().transpose()?, "first")
}

pub fn last(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    let found = match (value, value.as_sequence()) {
        (_, Some(items)) => items.last().cloned(),
        (Value::Generator(_), _) => return Err(value.is_not("a list or string").hint("put `|list` before it")),
        (Value::Str(text) | Value::Markup(text), _) => text.chars().next_back().map(|c| value.like(c.to_string())),
        _ => value.items()?.last().cloned(),
    };
    or_undefined(found, "last")
}

pub fn join(value: &Value, args: &Args) -> Result<Value> {
    let [separator, attribute] = args.bind(["d", "attribute"])?;
    let items = match attribute.given() {
        Some(attribute) => Arc::new(Getter::new(Some(attribute), args)?.all(value)?),
        None => value.items()?,
    };
    strings::join(&print::str(&separator.or("".into()))?, &items, print::str).map(Value::from)
}

pub fn sum(value: &Value, args: &Args) -> Result<Value> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let start = start.or(Value::Int(0));
    if start.as_str().is_some() {
        return invalid("it cannot add strings; use `join`");
    }
    Getter::new(attribute.value, args)?
        .all(value)?
        .iter()
        .try_fold(start, |sum, item| Arithmetic::Add.apply(&sum, item))
}

pub fn extreme(value: &Value, args: &Args, largest: bool) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let getter = Getter::new(attribute.value, args)?.with_case(case_sensitive.flag()?);
    let mut best: Option<(Value, Value)> = None;
    for item in value.items()?.iter() {
        let key = getter.get(item)?;
        let beats =
            |(best, _): &(Value, Value)| if largest { compare::less(best, &key) } else { compare::less(&key, best) };
        if best.as_ref().map_or(Ok(true), beats)? {
            best = Some((key, item.clone()));
        }
    }
    or_undefined(best.map(|(_, item)| item), if largest { "largest" } else { "smallest" })
}

pub fn sort(value: &Value, args: &Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let getter = |attribute: Option<&Value>| Ok(Getter::new(attribute, args)?.with_case(case_sensitive.flag()?));
    let getters: Vec<Getter> = match attribute.value.and_then(Value::as_str) {
        Some(paths) => paths.split(',').map(|path| getter(Some(&path.into()))).collect::<Result<_>>()?,
        None => vec![getter(attribute.value)?],
    };
    let key = |item: &Value| {
        work::charge(getters.len() * size_of::<Value>())?;
        getters.iter().map(|getter| getter.get(item)).collect::<Result<_>>().map(Value::tuple)
    };
    compare::sorted(&value.items()?, reverse.flag()?, key).map(Value::list)
}

pub fn dictsort(value: &Value, args: &Args) -> Result<Value> {
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let by = by.text_or("key")?;
    let Some(place) = ["key", "value"].iter().position(|known| *known == by) else {
        return invalid("it sorts by `key` or by `value`");
    };
    let getter = Getter::new(Some(&place.into()), args)?.with_case(case_sensitive.flag()?);
    compare::sorted(&value.entries()?.items()?, reverse.flag()?, |pair| getter.get(pair)).map(Value::list)
}

pub fn groupby(value: &Value, args: &Args) -> Result<Value> {
    let [attribute, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let getter = Getter::new(Some(attribute.required()?), args)?;
    let getter = getter.with_default(default.given()).with_case(case_sensitive.flag()?);
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for item in compare::sorted(&value.items()?, false, |item| getter.get(item))? {
        let key = getter.get(&item)?;
        match groups.last_mut() {
            Some((last, members)) if compare::equal(last, &key)? => members.push(item),
            _ => groups.push((key, vec![item])),
        }
    }
    let group = |(_, members): (Value, Vec<Value>)| {
        Ok(Value::Fixed(Kind::Group, Arc::new(vec![getter.exact(&members[0])?, Value::list(members)])))
    };
    groups.into_iter().map(group).collect::<Result<_>>().map(Value::list)
}
