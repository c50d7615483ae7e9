//! `%` and `str.format`: finding the fields and their arguments.

use super::layout::{self, Layout};
use super::{Map, Value, access, number, print};
use crate::model::Result;
use crate::render::jinja::fail::{invalid, unsupported};
use crate::render::jinja::work::Text;

fn template(value: &Value) -> Result<&str> {
    match value {
        Value::Markup(_) => Err(unsupported("formatting with the result of `safe` or `escape` as the format")),
        _ => value.text(),
    }
}

/// Takes the longest start of `rest` whose characters pass `test`.
pub fn take<'a>(rest: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    taken
}

pub fn skip(rest: &mut &str, prefix: char) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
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
        let flags = take(&mut rest, |c| "-+ #0".contains(c));
        let mut size = |rest: &mut &str| match skip(rest, '*') {
            true => next()?.int(),
            false => Ok(layout::size(rest)?.unwrap_or(0) as i128),
        };
        let width = size(&mut rest)?;
        let precision = skip(&mut rest, '.').then(|| layout::checked(size(&mut rest)?.max(0) as u128)).transpose()?;
        let left = width < 0 || flags.contains('-');
        rest = rest.strip_prefix(['h', 'l', 'L']).unwrap_or(rest);
        let layout = Layout {
            align: left.then_some('<'),
            sign: ['+', ' '].into_iter().find(|&sign| flags.contains(sign)),
            alternate: flags.contains('#'),
            zeros: flags.contains('0') && !left,
            width: layout::checked(width.unsigned_abs())?,
            precision,
            kind: layout::one_of(&mut rest, "sracdiuoxXeEfFgG"),
            ..Layout::default()
        };
        out.push(&percent_field(named.as_ref().map_or_else(next, Ok)?, &layout)?)?;
    }
    // Python takes whatever has items for a mapping, whose keys need not all be used.
    let has_items = matches!(arguments, Value::Dict(_) | Value::List(_) | Value::Fixed(super::Kind::Range, _));
    if unused.next().is_some() && !has_items && !arguments.is_undefined() {
        return invalid("the format has fewer fields than arguments");
    }
    Ok(out.0.into())
}

fn percent_field(value: &Value, layout: &Layout) -> Result<String> {
    let text = |text: &Value, precision| {
        Layout { align: layout.align.or(Some('>')), width: layout.width, precision, ..Layout::default() }.apply(text)
    };
    match (layout.kind, value) {
        (None, _) => invalid("the format has a field of an unknown type"),
        (Some(kind @ ('s' | 'r' | 'a')), _) => text(&convert(value, kind)?, layout.precision),
        (Some('c'), _) => text(&layout::character(value)?.into(), None),
        (Some('d' | 'i' | 'u'), Value::Float(number)) => layout.integer(number::truncate(*number)?),
        (Some('d' | 'i' | 'u' | 'o' | 'x' | 'X'), _) => layout.integer(value.int()?),
        _ => layout.apply(value),
    }
}

fn convert(value: &Value, conversion: char) -> Result<Value> {
    match conversion {
        's' => print::stringify(value),
        'r' => print::repr(value).map(Value::from),
        'a' => print::ascii(value).map(Value::from),
        _ => invalid("a conversion must be `!s`, `!r` or `!a`"),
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
            layout => Layout::parse(&layout)?.apply(&value),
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
