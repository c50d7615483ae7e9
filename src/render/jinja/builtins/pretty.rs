//! `pprint`, which follows Python's: sorted keys, and lines of 80 characters.

use crate::model::Result;
use crate::render::jinja::fail::unsupported;
use crate::render::jinja::python::{Args, Key, Kind, Value, compare, print, unicode};
use crate::render::jinja::work::Text;

const WIDTH: usize = 80;

pub fn pprint(value: &Value, args: &Args) -> Result<Value> {
    let mut out = Text::default();
    args.none().and_then(|()| write(&mut out, &with_sorted_keys(value, 0)?, 0, 0))?;
    Ok(out.0.into())
}

fn with_sorted_keys(value: &Value, depth: usize) -> Result<Value> {
    let depth = Value::descend(depth)?;
    let all = || value.items()?.iter().map(|item| with_sorted_keys(item, depth)).collect::<Result<Vec<_>>>();
    match value {
        Value::List(_) => all().map(Value::list),
        Value::Fixed(Kind::Tuple, _) => all().map(Value::tuple),
        Value::Dict(_) => {
            let pairs = compare::sorted(&value.entries()?.items()?, false, |pair| pair.pair().map(|[key, _]| key));
            let pairs = pairs.map_err(|_| unsupported("`pprint` of a dict with keys of several types"))?;
            let entry =
                |pair: &Value| pair.pair().and_then(|[key, item]| Ok((Key(key), with_sorted_keys(&item, depth)?)));
            pairs.iter().map(entry).collect::<Result<_>>().map(Value::dict)
        }
        _ => Ok(value.clone()),
    }
}

fn width(text: &str) -> usize {
    text.chars().count()
}

/// The value starts at `column`, and `after` characters will follow on its last line.
fn write(out: &mut Text, value: &Value, column: usize, after: usize) -> Result<()> {
    let flat = print::repr(value)?;
    let (open, close, entries): (_, _, Vec<_>) = match value {
        _ if column + width(&flat) + after <= WIDTH => return out.push(&flat),
        Value::Str(text) if !text.is_empty() => return write_text(out, text, column, after),
        Value::List(_) => ("[", "]", value.to_vec()?.into_iter().map(|item| (None, item)).collect()),
        Value::Fixed(Kind::Tuple, items) => {
            ("(", if items.len() == 1 { ",)" } else { ")" }, items.iter().map(|item| (None, item.clone())).collect())
        }
        Value::Dict(dict) => {
            ("{", "}", dict.read().iter().map(|(key, item)| (Some(key.clone()), item.clone())).collect())
        }
        _ => return out.push(&flat),
    };
    out.push(open)?;
    for (at, (key, item)) in entries.iter().enumerate() {
        if at > 0 {
            out.push(&format!(",\n{}", " ".repeat(column + 1)))?;
        }
        let label = key.as_ref().map_or(Ok(String::new()), |key| print::repr(&key.0).map(|key| key + ": "))?;
        out.push(&label)?;
        write(out, item, column + 1 + width(&label), if at + 1 == entries.len() { after + close.len() } else { 1 })?;
    }
    out.push(close)
}

/// A long string becomes adjacent literals, cut at line ends and after spaces.
fn write_text(out: &mut Text, text: &str, column: usize, after: usize) -> Result<()> {
    let outermost = column == 0;
    let column = column + usize::from(outermost);
    let after = after + usize::from(outermost);
    let fits = |from: usize, to: usize| -> Result<bool> {
        Ok(column + width(&print::quote(&text[from..to])?) + if to == text.len() { after } else { 0 } <= WIDTH)
    };
    let mut literals = Vec::new();
    let mut start = 0;
    for line in unicode::lines(text, true) {
        let offset = start;
        let end = start + line.len();
        if !fits(start, end)? {
            let starts_word =
                |&(at, c): &(usize, char)| !unicode::is_space(c) && line[..at].ends_with(unicode::is_space);
            let mut cut = start;
            for next in line.char_indices().filter(starts_word).map(|(at, _)| offset + at).chain([end]) {
                if cut > start && !fits(start, next)? {
                    literals.push(print::quote(&text[start..cut])?);
                    start = cut;
                }
                cut = next;
            }
        }
        literals.push(print::quote(&text[start..end])?);
        start = end;
    }
    let joined = literals.join(&format!("\n{}", " ".repeat(column)));
    out.push(&if outermost && literals.len() > 1 { format!("({joined})") } else { joined })
}
