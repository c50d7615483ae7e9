//! `tojson`: Python's layout, with keys in their order and only the escapes that JSON needs.

use crate::model::Result;
use crate::render::jinja::python::{Args, Value, print};
use crate::render::jinja::work::{self, Text};

pub fn tojson(value: &Value, args: &Args) -> Result<Value> {
    let indent = args.bind(["indent"])?[0].given().map(|indent| match indent.as_str() {
        Some(text) => work::repeat(text, 1),
        None => work::repeat(" ", indent.int()?),
    });
    let mut writer = Writer { out: Text::default(), indent: indent.transpose()? };
    writer.value(value, 0)?;
    Ok(writer.out.0.into())
}

struct Writer {
    out: Text,
    indent: Option<String>,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) -> Result<()> {
        let inner = Value::descend(depth)?;
        let element = |writer: &mut Self, item| writer.value(item, inner);
        match value {
            Value::Str(text) | Value::Markup(text) => self.string(text),
            Value::List(list) => self.sequence(["[", "]"], list.read().iter(), depth, |w, item| w.value(item, inner)),
            Value::Fixed(kind, items) if kind.is_tuple() => self.sequence(["[", "]"], items.iter(), depth, element),
            Value::Dict(dict) => self.sequence(["{", "}"], dict.read().iter(), depth, |writer, (key, item)| {
                match key.0.as_str() {
                    Some(text) => writer.string(text)?,
                    None => writer.string(&scalar(&key.0)?)?,
                }
                writer.out.push(": ")?;
                writer.value(item, inner)
            }),
            _ => self.out.push(&scalar(value)?),
        }
    }

    fn string(&mut self, text: &str) -> Result<()> {
        work::charge(text.len() + work::STEP)?;
        self.out.push(&serde_json::to_string(text).expect("a string is JSON"))
    }

    fn sequence<T>(
        &mut self,
        [open, close]: [&str; 2],
        items: impl ExactSizeIterator<Item = T>,
        depth: usize,
        write: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        let empty = items.len() == 0;
        self.out.push(open)?;
        for (at, item) in items.enumerate() {
            if at > 0 {
                self.out.push(if self.indent.is_some() { "," } else { ", " })?;
            }
            self.new_line(depth + 1)?;
            write(self, item)?;
        }
        if !empty {
            self.new_line(depth)?;
        }
        self.out.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        let Some(indent) = &self.indent else { return Ok(()) };
        self.out.push("\n")?;
        (0..depth).try_for_each(|_| self.out.push(indent))
    }
}

fn scalar(value: &Value) -> Result<String> {
    match value {
        Value::None => Ok("null".into()),
        Value::Bool(flag) => Ok(flag.to_string()),
        Value::Int(number) => Ok(number.to_string()),
        Value::Float(number) if number.is_finite() => print::float(*number),
        Value::Float(number) => Ok(number.to_string().replace("inf", "Infinity")),
        Value::Generator(_) | Value::Fixed(..) | Value::View(..) => {
            Err(value.is_not("a JSON value").hint("put `|list` before it"))
        }
        _ => Err(value.is_not("a JSON value")),
    }
}
