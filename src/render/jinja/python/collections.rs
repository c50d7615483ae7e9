//! The methods of lists, tuples and dicts.

use super::{Args, Key, Map, Shared, Undo, Value, View, access, compare};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::work;

pub fn methods(value: &Value) -> &'static [&'static str] {
    match value {
        Value::List(_) => {
            &["append", "clear", "copy", "count", "extend", "index", "insert", "pop", "remove", "reverse", "sort"]
        }
        Value::Fixed(..) => &["count", "index"],
        Value::Dict(_) => {
            &["clear", "copy", "fromkeys", "get", "items", "keys", "pop", "popitem", "setdefault", "update", "values"]
        }
        _ => &[],
    }
}

/// `name` is one of `methods(value)`.
pub fn call(value: &Value, name: &str, args: &Args, undo: &mut Undo) -> Result<Value> {
    match (value, name) {
        (Value::Dict(dict), _) => call_dict(dict, name, args, undo),
        (_, "count") => {
            let wanted = args.one("value")?;
            let matches = value.items()?.iter().map(|item| compare::equal(item, wanted).map(usize::from)).sum();
            Result::map(matches, |count: usize| count.into())
        }
        (Value::List(list), _) if name != "index" => call_list(list, name, args, undo),
        _ => {
            let [wanted, start, stop] = args.bind(["value", "start", "stop"])?;
            let items = value.items()?;
            let from = access::bound(start.int_or(0)?, items.len());
            let to = access::bound(stop.int_or(i128::MAX)?, items.len()).max(from);
            Ok((from + find(&items[from..to], wanted.required()?)?).into())
        }
    }
}

fn find(items: &[Value], wanted: &Value) -> Result<usize> {
    compare::position(items, wanted)?.map_or_else(|| invalid("the value is not in the list"), Ok)
}

fn call_list(list: &Shared<Vec<Value>>, name: &str, args: &Args, undo: &mut Undo) -> Result<Value> {
    let length = list.read().len();
    match name {
        "copy" => return args.none().map(|()| Value::List(Shared::new(list.read()))),
        "pop" => {
            let at = access::place(args.bind(["index"])?[0].int_or(-1)?, length);
            return at.map_or_else(|| invalid("there is no such item"), |at| Ok(list.change(undo, |l| l.remove(at))));
        }
        "append" => {
            let item = args.one("object")?.clone();
            list.change(undo, |items| items.push(item));
        }
        "extend" => {
            let more = args.one("iterable")?.to_vec()?;
            work::check_size((length + more.len()) * size_of::<Value>())?;
            list.change(undo, |items| items.extend(more));
        }
        "insert" => {
            let [index, item] = args.bind(["index", "object"])?;
            let at = access::bound(index.required()?.int()?, length);
            let item = item.required()?.clone();
            list.change(undo, |items| items.insert(at, item));
        }
        "remove" => {
            let at = find(&list.read(), args.one("value")?)?;
            list.change(undo, |items| items.remove(at));
        }
        "sort" => {
            let [key, reverse] = args.bind(["key", "reverse"])?;
            if key.given().is_some() {
                return Err(unsupported("`sort` with a key").hint("use the `sort` filter with `attribute`"));
            }
            let sorted = compare::sorted(&list.read(), reverse.flag()?, |item| Ok(item.clone()))?;
            list.change(undo, |items| *items = sorted);
        }
        "reverse" => args.none().map(|()| list.change(undo, |items| items.reverse()))?,
        _ => args.none().map(|()| list.change(undo, Vec::clear))?,
    }
    Ok(Value::None)
}

fn call_dict(dict: &Shared<Map>, name: &str, args: &Args, undo: &mut Undo) -> Result<Value> {
    let view = |view| args.none().map(|()| Value::View(view, dict.clone()));
    match name {
        "keys" => view(View::Keys),
        "values" => view(View::Values),
        "items" => view(View::Items),
        "copy" => args.none().map(|()| Value::Dict(Shared::new(dict.read()))),
        "clear" => args.none().map(|()| dict.change(undo, Map::clear)).map(|()| Value::None),
        "update" => {
            let more = from_arguments(args)?;
            dict.change(undo, |map| map.extend(more));
            Ok(Value::None)
        }
        "popitem" => match args.none().map(|()| dict.change(undo, Map::pop))? {
            Some((key, value)) => Ok(Value::tuple(vec![key.0, value])),
            None => invalid("the dict is empty"),
        },
        "fromkeys" => {
            let [keys, value] = args.bind(["iterable", "value"])?;
            let keys = keys.required()?.items()?;
            keys.iter().map(|key| Ok((Key::new(key)?, value.or(Value::None)))).collect::<Result<_>>().map(Value::dict)
        }
        _ => {
            let [key, default] = args.bind(["key", "default"])?;
            let key = Key::new(key.required()?)?;
            match name {
                "get" => Ok(dict.read().get(&key).cloned().unwrap_or_else(|| default.or(Value::None))),
                "setdefault" => Ok(dict.change(undo, |map| map.entry(key).or_insert(default.or(Value::None)).clone())),
                _ => {
                    let removed = dict.change(undo, |map| map.shift_remove(&key));
                    removed.or_else(|| default.value.cloned()).map_or_else(|| invalid("there is no such key"), Ok)
                }
            }
        }
    }
}

/// Python's `dict(...)`.
pub fn from_arguments(args: &Args) -> Result<Map> {
    let mut map = match args.positional.as_slice() {
        [] => Map::new(),
        [Value::Dict(dict)] => Map::clone(&dict.read()),
        [pairs] => {
            let entry = |pair: &Value| pair.pair().and_then(|[key, value]| Ok((Key::new(&key)?, value)));
            pairs.defined()?.items()?.iter().map(entry).collect::<Result<_>>()?
        }
        _ => return invalid("it takes one argument without a name at most"),
    };
    map.extend(args.named_map());
    Ok(map)
}
