//! `%` and `str.format`. The fields are found here; minijinja lays out each number or string.

use minijinja::formatting::{FormatStyle, format};

use super::{Map, Value, access, number, print};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::work::{self, Text};

fn template(value: &Value) -> Result<&str> {
    match value {
        Value::Markup(_) => Err(unsupported("formatting with the result of `safe` or `escape` as the format")),
        _ => value.text(),
    }
}

/// Takes the longest start of `rest` whose characters pass `test`.
fn take<'a>(rest: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    taken
}

fn skip(rest: &mut &str, prefix: char) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn lay_out(style: FormatStyle, field: &str, value: &Value) -> Result<String> {
    for digits in field.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        work::build(digits.parse().unwrap_or(usize::MAX))?;
    }
    let plain = match (value, value.as_int()) {
        (Value::Float(number), _) => minijinja::Value::from(*number),
        (_, Some(number)) => number.into(),
        _ => value.as_str().ok_or_else(|| value.is_not("a string or number"))?.into(),
    };
    // Its message may quote the format, which may be a variable's value.
    format(style, field, &[plain]).or_else(|_| invalid(format!("the format does not fit {}", value.type_name())))
}

/// `template % arguments`.
pub fn percent(template_value: &Value, arguments: &Value) -> Result<Value> {
    let mut rest = template(template_value)?;
    let mut unused = match arguments {
        Value::Fixed(kind, items) if kind.is_tuple() => items.iter(),
        one => std::slice::from_ref(one).iter(),
    };
    let mut out = Text::default();
    loop {
        out.push(take(&mut rest, |c| c != '%'))?;
        if !skip(&mut rest, '%') {
            break;
        }
        if skip(&mut rest, '%') {
            out.push("%")?;
            continue;
        }
        let mut named = None;
        if skip(&mut rest, '(') {
            named = arguments.map()?.get(take(&mut rest, |c| c != ')')).cloned();
            if named.is_none() || !skip(&mut rest, ')') {
                return invalid("the format names a key that the dict lacks");
            }
            unused = [].iter();
        }
        let mut next = || unused.next().map_or_else(|| invalid("the format needs more arguments"), Ok);
        let mut flags = take(&mut rest, |c| "-+ #0".contains(c)).to_owned();
        let mut size = |rest: &mut &str| match skip(rest, '*') {
            true => next()?.int(),
            false => Ok(take(rest, |c| c.is_ascii_digit())
                .bytes()
                .fold(0, |size: i128, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()))),
        };
        let width = size(&mut rest)?;
        let precision = skip(&mut rest, '.').then(|| size(&mut rest)).transpose()?.map(|size| size.max(0));
        flags.extend((width < 0).then_some('-'));
        rest = rest.strip_prefix(['h', 'l', 'L']).unwrap_or(rest);
        let Some(kind) = rest.chars().next() else { return invalid("the format ends in the middle of a field") };
        skip(&mut rest, kind);
        let value = named.as_ref().map_or_else(next, Ok)?;
        out.push(&percent_field(value, &flags, width.unsigned_abs(), precision, kind)?)?;
    }
    // Python takes whatever has items for a mapping, whose keys need not all be used.
    let has_items = matches!(arguments, Value::Dict(_) | Value::List(_) | Value::Fixed(super::Kind::Range, _));
    if unused.next().is_some() && !has_items && !arguments.is_undefined() {
        return invalid("the format has fewer fields than arguments");
    }
    Ok(out.0.into())
}

fn percent_field(value: &Value, flags: &str, width: u128, precision: Option<i128>, kind: char) -> Result<String> {
    let value = match (kind, value) {
        ('s' | 'r' | 'a', _) => convert(value, kind)?,
        ('c', _) => character(value)?,
        ('d' | 'i' | 'u', Value::Float(number)) => Value::Int(number::truncate(*number)?),
        ('d' | 'i' | 'u' | 'o' | 'x' | 'X', _) => Value::Int(value.int()?),
        ('e' | 'E' | 'f' | 'F' | 'g' | 'G', _) => {
            Value::Float(value.as_float().ok_or_else(|| value.is_not("a number"))?)
        }
        _ => return invalid("the format has a field of an unknown type"),
    };
    let width = if width == 0 { String::new() } else { width.to_string() };
    let precision = precision.filter(|_| kind != 'c').map(|digits| format!(".{digits}")).unwrap_or_default();
    if value.as_str().is_some() {
        let side = if flags.contains('-') { '<' } else { '>' };
        return lay_out(FormatStyle::StrFormat, &format!("{{:{side}{width}{precision}}}"), &value);
    }
    let kind = if kind == 'u' { 'd' } else { kind };
    lay_out(FormatStyle::Printf, &format!("%{flags}{width}{precision}{kind}"), &value)
}

fn convert(value: &Value, conversion: char) -> Result<Value> {
    match conversion {
        's' => print::stringify(value),
        'r' => print::repr(value).map(Value::from),
        'a' => print::ascii(value).map(Value::from),
        _ => invalid("a conversion must be `!s`, `!r` or `!a`"),
    }
}

fn character(value: &Value) -> Result<Value> {
    match (value.as_str(), value.as_int().and_then(|code| char::from_u32(code.try_into().ok()?))) {
        (Some(text), _) if text.chars().count() == 1 => Ok(value.clone()),
        (_, Some(character)) => Ok(character.into()),
        _ => Err(value.is_not("one character or its code")),
    }
}

/// `template.format(*positional, **named)`.
pub fn braces(template_value: &Value, positional: &[Value], named: &Map) -> Result<Value> {
    Fields { positional, named, next: 0, numbered: false }.expand(template(template_value)?, 0).map(Value::from)
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a Map,
    /// The argument that `{}` takes. It cannot be mixed with `{0}`.
    next: usize,
    numbered: bool,
}

impl Fields<'_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String> {
        let mut out = Text::default();
        loop {
            out.push(take(&mut rest, |c| c != '{' && c != '}'))?;
            if rest.is_empty() {
                return Ok(out.0);
            }
            if rest.starts_with("{{") || rest.starts_with("}}") {
                out.push(&rest[..1])?;
                rest = &rest[2..];
                continue;
            }
            let mut open = 0;
            let end = rest.bytes().position(|byte| {
                open += i32::from(byte == b'{') - i32::from(byte == b'}');
                open <= 0
            });
            match end {
                Some(end @ 1..) if depth < 2 => {
                    out.push(&self.field(&rest[1..end], depth)?)?;
                    rest = &rest[end + 1..];
                }
                _ => return invalid("the braces in the format do not match; write `{{` or `}}` for a brace"),
            }
        }
    }

    fn field(&mut self, mut field: &str, depth: usize) -> Result<String> {
        let mut value = self.lookup(&mut field)?;
        if skip(&mut field, '!') {
            value = convert(&value, take(&mut field, |c| c != ':').parse().unwrap_or('?'))?;
        }
        skip(&mut field, ':');
        match self.expand(field, depth + 1)? {
            layout if layout.is_empty() => Ok(print::str(&value)?.into_owned()),
            layout => lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), &value),
        }
    }

    fn lookup(&mut self, field: &mut &str) -> Result<Value> {
        let in_name = |c| !".[!:".contains(c);
        let name = take(field, in_name);
        let mut found = match name.parse::<usize>() {
            Ok(at) => {
                self.numbered = true;
                self.positional.get(at)
            }
            Err(_) if name.is_empty() => {
                self.next += 1;
                self.positional.get(self.next - 1)
            }
            Err(_) => self.named.get(name),
        }
        .cloned();
        if self.numbered && self.next > 0 {
            return invalid("the format mixes numbered fields and empty ones");
        }
        while let Some(value) = found {
            found = if skip(field, '.') {
                access::attribute(&value, take(field, in_name))?
            } else if skip(field, '[') {
                let key = take(field, |c| c != ']');
                skip(field, ']');
                access::item(&value, &key.parse::<usize>().map_or_else(|_| key.into(), Value::from))?
            } else {
                return Ok(value);
            };
        }
        invalid("the format has a field with no argument")
    }
}
