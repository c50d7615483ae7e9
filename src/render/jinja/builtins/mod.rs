//! Jinja2's filters and tests.

mod html;
mod json;
mod lazy;
mod links;
mod numbers;
mod predicates;
mod pretty;
mod sequences;
mod text;
mod wrap;

use super::fail::{invalid, unsupported};
use super::python::{Args, Value, access, format, print, strings};
use crate::model::{Code, Error, Result, suggestion};

/// A filter or a test, with its name.
pub struct Builtin(pub &'static str, pub fn(&Value, &Args) -> Result<Value>);

static FILTERS: &[Builtin] = &[
    Builtin("abs", numbers::abs),
    Builtin("attr", attr),
    Builtin("batch", lazy::batch),
    Builtin("capitalize", |value, args| string_method(value, "capitalize", args)),
    Builtin("center", text::center),
    Builtin("count", length),
    Builtin("d", default),
    Builtin("default", default),
    Builtin("dictsort", sequences::dictsort),
    Builtin("e", html::escape),
    Builtin("escape", html::escape),
    Builtin("filesizeformat", numbers::filesizeformat),
    Builtin("first", sequences::first),
    Builtin("float", numbers::float),
    Builtin("forceescape", |value, args| html::escape(&print::str(value)?.into_owned().into(), args)),
    Builtin("format", format),
    Builtin("groupby", sequences::groupby),
    Builtin("indent", text::indent),
    Builtin("int", numbers::int),
    Builtin("items", lazy::items),
    Builtin("join", sequences::join),
    Builtin("last", sequences::last),
    Builtin("length", length),
    Builtin("list", |value, args| args.none().and_then(|()| value.to_vec()).map(Value::list)),
    Builtin("lower", |value, args| string_method(value, "lower", args)),
    Builtin("map", lazy::map),
    Builtin("max", |value, args| sequences::extreme(value, args, true)),
    Builtin("min", |value, args| sequences::extreme(value, args, false)),
    Builtin("pprint", pretty::pprint),
    Builtin("reject", |value, args| lazy::select(value, args, false, false)),
    Builtin("rejectattr", |value, args| lazy::select(value, args, true, false)),
    Builtin("replace", text::replace),
    Builtin("reverse", lazy::reverse),
    Builtin("round", numbers::round),
    Builtin("safe", |value, args| args.none().and_then(|()| print::str(value)).map(|text| Value::Markup(text.into()))),
    Builtin("select", |value, args| lazy::select(value, args, false, true)),
    Builtin("selectattr", |value, args| lazy::select(value, args, true, true)),
    Builtin("slice", lazy::slice),
    Builtin("sort", sequences::sort),
    Builtin("string", |value, args| args.none().and_then(|()| print::stringify(value))),
    Builtin("striptags", html::striptags),
    Builtin("sum", sequences::sum),
    Builtin("title", text::title),
    Builtin("tojson", json::tojson),
    Builtin("trim", |value, args| string_method(value, "strip", args)),
    Builtin("truncate", text::truncate),
    Builtin("unique", lazy::unique),
    Builtin("upper", |value, args| string_method(value, "upper", args)),
    Builtin("urlencode", html::urlencode),
    Builtin("urlize", links::urlize),
    Builtin("wordcount", text::wordcount),
    Builtin("wordwrap", wrap::wordwrap),
    Builtin("xmlattr", html::xmlattr),
];

pub fn filter(name: &str) -> Result<&'static Builtin> {
    match name {
        "random" => Err(unsupported("the filter `random`").hint("a render must be repeatable; pass the choice in")),
        _ => find(FILTERS, name).ok_or_else(|| unknown(Code::UnknownFilter, "filter", name, FILTERS)),
    }
}

pub fn test(name: &str) -> Result<&'static Builtin> {
    find(predicates::TESTS, name).ok_or_else(|| unknown(Code::UnknownTest, "test", name, predicates::TESTS))
}

fn find(table: &'static [Builtin], name: &str) -> Option<&'static Builtin> {
    table.iter().find(|builtin| builtin.0 == name)
}

fn unknown(code: Code, kind: &str, name: &str, table: &[Builtin]) -> Error {
    let hint = suggestion(name, table.iter().map(|builtin| builtin.0));
    Error::new(code, format!("there is no {kind} `{name}`"))
        .hint(hint.unwrap_or_else(|| format!("only Jinja's built-in {kind}s exist here; pass the result in instead")))
}

fn string_method(value: &Value, name: &str, args: &Args) -> Result<Value> {
    strings::call(&print::stringify(value)?, name, args)
}

fn length(value: &Value, args: &Args) -> Result<Value> {
    args.none().and_then(|()| value.length()).map(Value::from)
}

fn default(value: &Value, args: &Args) -> Result<Value> {
    let [fallback, also_if_false] = args.bind(["default_value", "boolean"])?;
    let missing = value.is_undefined() || also_if_false.flag()? && !value.is_true()?;
    Ok(if missing { fallback.or("".into()) } else { value.clone() })
}

fn attr(value: &Value, args: &Args) -> Result<Value> {
    let found = access::attribute(value, args.one("name")?.text()?)?;
    Ok(found.unwrap_or_else(|| Value::Undefined("the attribute that `attr` reads".into())))
}

fn format(value: &Value, args: &Args) -> Result<Value> {
    let arguments = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => Value::tuple(args.positional.clone()),
        (true, false) => Value::dict(args.named_map()),
        (false, false) => return invalid("its arguments must all have names, or none"),
    };
    format::percent(&print::stringify(value)?, &arguments)
}
