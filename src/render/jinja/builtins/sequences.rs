//! Filters on lists, dicts and whatever else can be looped over.

use std::collections::HashSet;
use std::sync::Arc;

use super::Builtin;
use crate::model::Result;
use crate::render::jinja::evaluate::undefined;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::operators::Arithmetic;
use crate::render::jinja::python::{Args, Key, Kind, Value, access, collections, compare, print, strings};
use crate::render::jinja::work;

/// Reads an `attribute` argument such as `author.name` or `0` from each item.
struct Getter {
    steps: Vec<Value>,
    default: Option<Value>,
    fold_case: bool,
    missing: Value,
}

impl Getter {
    fn new(attribute: Option<&Value>, args: &Args) -> Result<Self> {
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

    fn with_case(self, case_sensitive: bool) -> Self {
        Self { fold_case: !case_sensitive, ..self }
    }

    fn with_default(self, default: Option<&Value>) -> Self {
        Self { default: default.cloned(), ..self }
    }

    fn exact(&self, item: &Value) -> Result<Value> {
        self.steps.iter().try_fold(item.clone(), |value, step| {
            work::charge(work::STEP)?;
            let found = access::item(&value, step)?.unwrap_or_else(|| self.missing.clone());
            Ok(self.default.clone().filter(|_| found.is_undefined()).unwrap_or(found))
        })
    }

    fn get(&self, item: &Value) -> Result<Value> {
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
    let found = match (value, value.as_sequence()) {
        (_, Some(items)) => items.first().cloned(),
        (Value::Generator(generator), _) => generator.next()?,
        (Value::Str(text) | Value::Markup(text), _) => text.chars().next().map(Value::from),
        _ => value.items()?.first().cloned(),
    };
    or_undefined(found, "first")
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

pub fn reverse(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    if value.as_str().is_some() {
        return access::slice(value, &[Value::None, Value::None, Value::Int(-1)]);
    }
    let mut items = value.to_vec()?;
    items.reverse();
    if matches!(value, Value::Generator(_)) {
        return Ok(Value::list(items));
    }
    Value::generator(|out| {
        *out = items;
        Ok(())
    })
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
    value.each(|item| {
        let key = getter.get(item)?;
        let beats =
            |(best, _): &(Value, Value)| if largest { compare::less(best, &key) } else { compare::less(&key, best) };
        if best.as_ref().map_or(Ok(true), beats)? {
            best = Some((key, item.clone()));
        }
        Ok(())
    })?;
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
    compare::sorted(&collections::pairs(&*value.map()?)?, reverse.flag()?, |pair| getter.get(pair)).map(Value::list)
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

pub fn unique(value: &Value, args: &Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    Value::generator(|out| {
        let (getter, mut seen) =
            (Getter::new(attribute.value, args)?.with_case(case_sensitive.flag()?), HashSet::new());
        value.each(|item| {
            work::charge(work::ITEM)?;
            if seen.insert(Key::new(&getter.get(item)?)?) {
                out.push(item.clone());
            }
            Ok(())
        })
    })
}

/// The filter or test that an argument names. Literal names were checked before, and this one may be a value.
fn named(name: &Value, find: fn(&str) -> Result<&'static Builtin>) -> Result<&'static Builtin> {
    let name = name.text()?;
    work::charge(name.len() + 4 * work::ITEM)?;
    find(name).or_else(|_| {
        work::charge(256 * work::ITEM)?;
        invalid("an argument names a filter or test that does not exist")
    })
}

pub fn map(value: &Value, args: &Args) -> Result<Value> {
    Value::generator(|out| {
        if !value.is_true()? {
            return Ok(());
        }
        if let Some(name) = args.positional.first() {
            let (filter, rest) = (named(name, super::filter)?, args.after(1));
            return value.each(|item| (filter.1)(item, &rest).map(|result| out.push(result)));
        }
        let [attribute, default] = args.bind(["attribute", "default"])?;
        let getter = Getter::new(Some(attribute.required()?), args)?.with_default(default.given());
        value.each(|item| getter.get(item).map(|result| out.push(result)))
    })
}

pub fn select(value: &Value, args: &Args, by_attribute: bool, wanted: bool) -> Result<Value> {
    Value::generator(|out| {
        if !value.is_true()? {
            return Ok(());
        }
        let attribute = args.positional.first().filter(|_| by_attribute);
        if by_attribute && attribute.is_none() {
            return invalid("`selectattr` and `rejectattr` need the name of an attribute");
        }
        let (getter, place) = (Getter::new(attribute, args)?, usize::from(by_attribute));
        let test = args.positional.get(place).map(|name| named(name, super::test)).transpose()?;
        let rest = args.after(place + 1);
        value.each(|item| {
            work::charge(work::ITEM)?;
            let subject = getter.get(item)?;
            if test.map_or(Ok(subject.clone()), |test| (test.1)(&subject, &rest))?.is_true()? == wanted {
                out.push(item.clone());
            }
            Ok(())
        })
    })
}

pub fn batch(value: &Value, args: &Args) -> Result<Value> {
    let [size, fill] = args.bind(["linecount", "fill_with"])?;
    let size = size.required()?.int()?;
    Value::generator(|out| {
        let mut row = Vec::new();
        value.each(|item| {
            if row.len() as i128 == size {
                out.push(Value::list(std::mem::take(&mut row)));
            }
            row.push(item.clone());
            Ok(())
        })?;
        if let Some(fill) = fill.given().filter(|_| !row.is_empty()) {
            let size = usize::try_from(size).unwrap_or(0).max(row.len());
            work::build(size.saturating_mul(size_of::<Value>()))?;
            row.resize(size, fill.clone());
        }
        out.extend((!row.is_empty()).then(|| Value::list(row)));
        Ok(())
    })
}

pub fn slice(value: &Value, args: &Args) -> Result<Value> {
    let [count, fill] = args.bind(["slices", "fill_with"])?;
    let count = count.required()?;
    Value::generator(|out| {
        let items = value.items()?;
        let Ok(count) = usize::try_from(count.int()?) else { return Ok(()) };
        let Some(size) = items.len().checked_div(count) else { return invalid("`slice` cannot make zero slices") };
        work::build(count.saturating_mul(work::ITEM))?;
        let mut rest = items.iter().cloned();
        for column in 0..count {
            let longer = column < items.len() % count;
            let members = rest.by_ref().take(size + usize::from(longer));
            out.push(Value::list(members.chain(fill.given().filter(|_| !longer).cloned()).collect()));
        }
        Ok(())
    })
}
