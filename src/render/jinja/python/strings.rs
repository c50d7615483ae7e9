//! The methods of strings.

use std::borrow::Cow;

use super::{Args, Value, access, format, print, unicode};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::work::{self, ITEM, Text};

/// All of Python's, since `text.title` is defined even where it is never called.
#[rustfmt::skip]
pub const METHODS: [&str; 47] = [
    "capitalize", "casefold", "center", "count", "encode", "endswith", "expandtabs", "find", "format", "format_map",
    "index", "isalnum", "isalpha", "isascii", "isdecimal", "isdigit", "isidentifier", "islower", "isnumeric",
    "isprintable", "isspace", "istitle", "isupper", "join", "ljust", "lower", "lstrip", "maketrans", "partition",
    "removeprefix", "removesuffix", "replace", "rfind", "rindex", "rjust", "rpartition", "rsplit", "rstrip", "split",
    "splitlines", "startswith", "strip", "swapcase", "title", "translate", "upper", "zfill",
];

/// `value` is a string, and `name` is one of `METHODS`.
pub fn call(value: &Value, name: &str, args: &Args) -> Result<Value> {
    let text = value.text()?;
    let recased = |change: fn(&str) -> String, cost: usize| {
        work::scan(text).and_then(|()| work::charge(text.len() * cost))?;
        args.none().map(|()| value.like(change(text)))
    };
    let holds = |test: &dyn Fn() -> bool| work::scan(text).and_then(|()| args.none()).map(|()| test().into());
    let all = |test: fn(char) -> bool| holds(&|| !text.is_empty() && text.chars().all(test));
    match name {
        "upper" => recased(str::to_uppercase, 0),
        "lower" => recased(str::to_lowercase, 0),
        "capitalize" => recased(unicode::capitalize, 4),
        "title" => recased(unicode::title, 8),
        "swapcase" => recased(unicode::swap_case, 8),
        "casefold" => recased(unicode::fold_case, 8),
        "isalnum" => all(unicode::is_alphanumeric),
        "isalpha" => all(unicode::is_letter),
        "isspace" => all(unicode::is_space),
        "isdecimal" => all(unicode::is_decimal),
        "isdigit" | "isnumeric" => {
            // Python also counts some of the signs and ideographs for numbers, from a table that we lack.
            let unsure = |c: char| c.is_numeric() || name == "isnumeric" && c >= '\u{3400}' && unicode::is_letter(c);
            match all(unicode::is_decimal)? {
                Value::Bool(false) if !text.is_empty() && text.chars().all(unsure) => {
                    Err(unsupported(format!("`{name}` on signs other than decimal digits")))
                }
                answer => Ok(answer),
            }
        }
        "isascii" => holds(&|| text.is_ascii()),
        "isprintable" => holds(&|| text.chars().all(unicode::is_printable)),
        "islower" => holds(&|| unicode::is_all_in_case(text, char::is_lowercase)),
        "isupper" => holds(&|| unicode::is_all_in_case(text, char::is_uppercase)),
        "istitle" => holds(&|| unicode::is_titled(text)),
        "strip" | "lstrip" | "rstrip" => strip(text, name, args).map(|text| value.like(text)),
        "center" | "ljust" | "rjust" | "zfill" => pad(value, name, args).map(|text| value.like(text)),
        "find" | "rfind" | "index" | "rindex" | "count" | "startswith" | "endswith" => search(text, name, args),
        "split" | "rsplit" => parts(value, split(text, name == "rsplit", args)?).map(Value::list),
        "splitlines" => parts(value, unicode::lines(text, args.bind(["keepends"])?[0].flag()?)).map(Value::list),
        "partition" | "rpartition" => {
            let separator = separator(args.one("sep")?)?;
            let halves = if name == "partition" { text.split_once(separator) } else { text.rsplit_once(separator) };
            let whole = if name == "partition" { [text, "", ""] } else { ["", "", text] };
            parts(value, halves.map_or(whole, |(before, after)| [before, separator, after])).map(Value::tuple)
        }
        "removeprefix" => Ok(value.like(text.strip_prefix(args.one("prefix")?.text()?).unwrap_or(text))),
        "removesuffix" => Ok(value.like(text.strip_suffix(args.one("suffix")?.text()?).unwrap_or(text))),
        "replace" => {
            let [old, new, count] = args.bind(["old", "new", "count"])?;
            replace(text, old.text()?, &inserted(value, new.required()?)?, count.int_or(-1)?).map(|t| value.like(t))
        }
        "join" => join(text, &args.one("iterable")?.items()?, |item| inserted(value, item)).map(|t| value.like(t)),
        "expandtabs" => expand_tabs(text, args.bind(["tabsize"])?[0].int_or(8)?).map(|text| value.like(text)),
        "format" => format::braces(value, &args.positional, &args.named_map()),
        "format_map" => format::braces(value, &[], &*args.one("mapping")?.map()?),
        _ => Err(unsupported(format!("the string method `{name}`"))),
    }
}

/// Text that goes into `host`. Markup escapes it.
fn inserted<'a>(host: &Value, part: &'a Value) -> Result<Cow<'a, str>> {
    if matches!(host, Value::Markup(_)) { print::escaped(part) } else { part.text().map(Cow::Borrowed) }
}

fn parts<'a>(whole: &Value, parts: impl IntoIterator<Item = &'a str>) -> Result<Vec<Value>> {
    work::charge(whole.text()?.len() * 2)?;
    parts.into_iter().map(|part| work::charge(ITEM).map(|()| whole.like(part))).collect()
}

pub fn join(separator: &str, items: &[Value], text: impl Fn(&Value) -> Result<Cow<str>>) -> Result<String> {
    let mut out = Text::default();
    for (at, item) in items.iter().enumerate() {
        out.push(if at == 0 { "" } else { separator })?;
        out.push(&text(item)?)?;
    }
    Ok(out.0)
}

/// A negative count means all.
pub fn replace(text: &str, old: &str, new: &str, count: i128) -> Result<String> {
    work::charge(text.len() + old.len())?;
    let mut out = Text::default();
    let mut done = 0;
    for (at, _) in text.match_indices(old).take(usize::try_from(count).unwrap_or(usize::MAX)) {
        out.push(&text[done..at])?;
        out.push(new)?;
        done = at + old.len();
    }
    out.push(&text[done..])?;
    Ok(out.0)
}

fn strip<'a>(text: &'a str, name: &str, args: &Args) -> Result<&'a str> {
    let set = args.bind(["chars"])?[0].given().map(Value::text).transpose()?;
    // Once the budget has ended this stops stripping, and the charge below fails.
    let goes = |c| match set {
        Some(set) => work::charge(set.len() + 4).is_ok() && set.contains(c),
        None => unicode::is_space(c),
    };
    let rest = if name == "rstrip" { text } else { text.trim_start_matches(goes) };
    let rest = if name == "lstrip" { rest } else { rest.trim_end_matches(goes) };
    work::charge(rest.len() + 4 * (text.len() - rest.len())).map(|()| rest)
}

fn pad(value: &Value, name: &str, args: &Args) -> Result<String> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let text = value.text()?;
    let width = width.required()?.int()?;
    let fill = fill.value.map_or(Ok(Cow::Borrowed(" ")), |fill| inserted(value, fill))?;
    if fill.chars().count() != 1 {
        return invalid("the fill must be one character");
    }
    let room = width.saturating_sub(value.length()? as i128).max(0);
    let left = match name {
        "zfill" => {
            let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
            return Ok([sign, &work::repeat("0", room)?, digits].concat());
        }
        "ljust" => 0,
        "rjust" => room,
        _ => room / 2 + (room & width & 1),
    };
    Ok([&work::repeat(&fill, left)?, text, &work::repeat(&fill, room - left)?].concat())
}

fn search(text: &str, name: &str, args: &Args) -> Result<Value> {
    let [wanted, start, end] = args.bind(["sub", "start", "end"])?;
    let mut span = Some(text);
    let mut from = 0;
    if start.given().or(end.given()).is_some() {
        work::charge(text.len() * 3)?;
        let start = start.given().map_or(Ok(0), Value::int)?;
        let length = text.chars().count();
        let to = access::bound(end.given().map_or(Ok(i128::MAX), Value::int)?, length);
        from = access::bound(start, length);
        // Not even the empty string is found in a span that starts after its end.
        span = (from <= to && start <= length as i128).then(|| access::characters(text, from, to));
    }
    if name.ends_with("with") {
        let choices = match wanted.required()? {
            Value::Fixed(kind, choices) if kind.is_tuple() => choices.as_slice(),
            one => std::slice::from_ref(one),
        };
        for choice in choices {
            let part = choice.text()?;
            work::charge(part.len() + work::STEP)?;
            if span.is_some_and(|span| if name == "startswith" { span.starts_with(part) } else { span.ends_with(part) })
            {
                return Ok(true.into());
            }
        }
        return Ok(false.into());
    }
    let part = wanted.text()?;
    work::charge(text.len() * 4 + part.len())?;
    if name == "count" {
        return Ok(span.map_or(0, |span| span.matches(part).count()).into());
    }
    let before =
        span.and_then(|span| Some(&span[..if name.starts_with('r') { span.rfind(part) } else { span.find(part) }?]));
    match before {
        Some(before) => Ok((from + before.chars().count()).into()),
        None if name.ends_with("find") => Ok(Value::Int(-1)),
        None => invalid("the text was not found"),
    }
}

fn separator(value: &Value) -> Result<&str> {
    match value.text()? {
        "" => invalid("the separator is empty"),
        text => work::charge(text.len()).map(|()| text),
    }
}

fn split<'a>(text: &'a str, from_end: bool, args: &Args) -> Result<Vec<&'a str>> {
    let [given, most] = args.bind(["sep", "maxsplit"])?;
    let count = usize::try_from(most.int_or(-1)?).map_or(usize::MAX, |splits| splits.saturating_add(1));
    let mut parts = Vec::new();
    let mut keep = |part| work::charge(work::STEP).map(|()| parts.push(part));
    match given.given().map(separator).transpose()? {
        Some(separator) if from_end => text.rsplitn(count, separator).try_for_each(keep)?,
        Some(separator) => text.splitn(count, separator).try_for_each(keep)?,
        None => {
            let mut rest = text;
            for number in 1.. {
                let cut = if from_end {
                    rest = rest.trim_end_matches(unicode::is_space);
                    rest.rsplit_once(unicode::is_space).map(|(rest, word)| (word, rest))
                } else {
                    rest = rest.trim_start_matches(unicode::is_space);
                    rest.split_once(unicode::is_space)
                };
                if rest.is_empty() {
                    break;
                }
                let word;
                (word, rest) = cut.filter(|_| number < count).unwrap_or((rest, ""));
                keep(word)?;
            }
        }
    }
    if from_end {
        parts.reverse();
    }
    Ok(parts)
}

fn expand_tabs(text: &str, size: i128) -> Result<String> {
    let mut out = String::new();
    let mut column = 0;
    for c in text.chars() {
        if c == '\t' {
            out += &work::repeat(" ", if size > 0 { size - column % size } else { 0 })?;
        } else {
            out.push(c);
        }
        column = if matches!(c, '\t' | '\n' | '\r') { 0 } else { column + 1 };
    }
    Ok(out)
}
