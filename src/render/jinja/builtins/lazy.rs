//! Filters that give generators, whose items are computed only when they are read.

use std::collections::HashSet;

use super::Builtin;
use super::sequences::Getter;
use crate::model::Result;
use crate::render::jinja::fail::invalid;
use crate::render::jinja::python::{Args, Cursor, Key, Value, access};
use crate::render::jinja::work;

fn lazily(
    value: &Value,
    args: &Args,
    start: impl FnOnce(Value, Args) -> Result<Cursor> + Send + 'static,
) -> Result<Value> {
    let value = value.clone();
    let args = args.clone();
    Value::generator(move || start(value, args))
}

fn listed(items: Vec<Value>) -> Cursor {
    Box::new(items.into_iter().map(Ok))
}

fn filtered(value: &Value, mut keep: impl FnMut(&Value) -> Result<bool> + Send + 'static) -> Result<Cursor> {
    let kept = move |item: Result<Value>| item.and_then(|item| Ok(keep(&item)?.then_some(item))).transpose();
    Ok(Box::new(value.cursor()?.filter_map(kept)))
}

pub fn items(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    lazily(
        value,
        args,
        |value, _| if value.is_undefined() { Ok(listed(Vec::new())) } else { value.entries()?.cursor() },
    )
}

pub fn reverse(value: &Value, args: &Args) -> Result<Value> {
    args.none()?;
    if value.as_str().is_some() {
        return access::slice(value, &[Value::None, Value::None, Value::Int(-1)]);
    }
    let mut items = value.to_vec()?;
    items.reverse();
    if matches!(value, Value::Generator(_)) { Ok(Value::list(items)) } else { Value::generator(|| Ok(listed(items))) }
}

pub fn unique(value: &Value, args: &Args) -> Result<Value> {
    lazily(value, args, |value, args| {
        let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
        let getter = Getter::new(attribute.value, &args)?.with_case(case_sensitive.flag()?);
        #[expect(
            clippy::mutable_key_type,
            reason = "`Key::new` refuses lists and dictionaries, the values that can change"
        )]
        let mut seen = HashSet::new();
        filtered(&value, move |item| Ok(seen.insert(Key::new(&getter.get(item)?)?)))
    })
}

/// The filter or test that an argument names. Literal names were checked before, and this one may be a value.
fn named(name: &Value, find: fn(&str) -> Result<&'static Builtin>) -> Result<&'static Builtin> {
    let name = name.text()?;
    work::charge(name.len() + 4 * work::ITEM)?;
    find(name).or_else(|_| invalid("an argument names a filter or test that does not exist"))
}

pub fn map(value: &Value, args: &Args) -> Result<Value> {
    lazily(value, args, |value, args| {
        if !value.is_true()? {
            return Ok(listed(Vec::new()));
        }
        if let Some(name) = args.positional.first() {
            let filter = named(name, super::filter)?;
            let rest = args.after(1);
            return Ok(Box::new(value.cursor()?.map(move |item| (filter.1)(&item?, &rest))));
        }
        let [attribute, default] = args.bind(["attribute", "default"])?;
        let getter = Getter::new(Some(attribute.required()?), &args)?.with_default(default.given());
        Ok(Box::new(value.cursor()?.map(move |item| getter.get(&item?))))
    })
}

pub fn select(value: &Value, args: &Args, by_attribute: bool, wanted: bool) -> Result<Value> {
    lazily(value, args, move |value, args| {
        if !value.is_true()? {
            return Ok(listed(Vec::new()));
        }
        let attribute = args.positional.first().filter(|_| by_attribute);
        if by_attribute && attribute.is_none() {
            return invalid("`selectattr` and `rejectattr` need the name of an attribute");
        }
        let getter = Getter::new(attribute, &args)?;
        let place = usize::from(by_attribute);
        let test = args.positional.get(place).map(|name| named(name, super::test)).transpose()?;
        let rest = args.after(place + 1);
        filtered(&value, move |item| {
            let subject = getter.get(item)?;
            Ok(test.map_or(Ok(subject.clone()), |test| (test.1)(&subject, &rest))?.is_true()? == wanted)
        })
    })
}

pub fn batch(value: &Value, args: &Args) -> Result<Value> {
    lazily(value, args, |value, args| {
        let [size, fill] = args.bind(["linecount", "fill_with"])?;
        let size = size.required()?.int()?;
        let items = value.to_vec()?;
        // With a size below one no row is ever full, except that an empty row has size zero.
        let mut rows = if size == 0 && !items.is_empty() { vec![Vec::new()] } else { Vec::new() };
        let size = usize::try_from(size).ok().filter(|&size| size > 0);
        rows.extend(items.chunks(size.unwrap_or(usize::MAX)).map(<[Value]>::to_vec));
        if let (Some(fill), Some(size), Some(last)) = (fill.given(), size, rows.last_mut()) {
            work::build(size.saturating_mul(size_of::<Value>()))?;
            last.resize(size, fill.clone());
        }
        Ok(listed(rows.into_iter().map(Value::list).collect()))
    })
}

pub fn slice(value: &Value, args: &Args) -> Result<Value> {
    lazily(value, args, |value, args| {
        let [count, fill] = args.bind(["slices", "fill_with"])?;
        let items = value.items()?;
        let Ok(count) = usize::try_from(count.required()?.int()?) else { return Ok(listed(Vec::new())) };
        let Some(size) = items.len().checked_div(count) else { return invalid("`slice` cannot make zero slices") };
        work::build(count.saturating_mul(work::ITEM))?;
        let mut rest = items.iter().cloned();
        let column = |column| {
            let longer = column < items.len() % count;
            let members = rest.by_ref().take(size + usize::from(longer));
            Value::list(members.chain(fill.given().filter(|_| !longer).cloned()).collect())
        };
        Ok(listed((0..count).map(column).collect()))
    })
}
