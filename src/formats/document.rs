//! JSON and YAML as one kind of value, which can still say on which line a field was written.

use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::name::quoted;
use crate::model::{Code, Error, ErrorKind, Object, Result, json, limits};

pub struct Document<'a> {
    pub value: Value,
    pub text: &'a str,
    is_json: bool,
    /// The line of the file on which `text` starts.
    first_line: usize,
}

fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        // `no` and `on` are words in a prompt, and `007` is not seven.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        // Aliases must not make a file larger than a file may be.
        budget: serde_saphyr::budget! { max_depth: limits::JSON_DEPTH, max_total_scalar_bytes: limits::REQUEST_BYTES },
    }
}

fn yaml_line(error: &serde_saphyr::Error) -> Option<usize> {
    error.location().and_then(|location| usize::try_from(location.line()).ok()).filter(|line| *line > 0)
}

/// The parser's words for the two usual slips do not name them.
fn yaml_hint(text: &str, cause: &str) -> Option<&'static str> {
    if text.contains(":\u{a0}") || text.lines().any(|line| line.trim_start_matches(' ').starts_with('\u{a0}')) {
        return Some("the file has no-break spaces, as text copied from a web page does; YAML needs plain ones");
    }
    cause.starts_with("mapping values are not allowed").then_some("put quotes around a text that holds `: `")
}

impl<'a> Document<'a> {
    pub fn json(text: &'a str, first_line: usize) -> Result<Self> {
        let Unique(value) = json::parse(text.as_bytes()).map_err(|error| error.with_kind(ErrorKind::Refused))?;
        Ok(Self { value, text, is_json: true, first_line })
    }

    pub fn yaml(text: &'a str, first_line: usize) -> Result<Self> {
        let value = serde_saphyr::from_str_with_options(text, yaml_options()).map_err(|error| {
            let said = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let cause = said.rsplit_once(" at line ").map_or(said.as_str(), |(cause, _)| cause);
            let refusal = Error::new(Code::InvalidYaml, format!("invalid YAML: {cause}"));
            let refusal = yaml_hint(text, cause).into_iter().fold(refusal, Error::hint);
            refusal.on_line(first_line + yaml_line(&error).unwrap_or(1) - 1)
        })?;
        Ok(Self { value, text, is_json: false, first_line })
    }

    /// Splits a file into its front matter, which may be empty, its text, and the line on which the text starts.
    pub fn front_matter(file: &'a str) -> Result<(Self, &'a str, usize)> {
        let mut end = 0;
        let mut lines = file.split_inclusive('\n').zip(1..).map(|(line, number)| {
            end += line.len();
            (line.trim_end(), number, end - line.len()..end)
        });
        let Some((fence @ ("---" | "+++"), first, opening)) = lines.find(|(line, ..)| !line.is_empty()) else {
            return Ok((Self { value: Object::new().into(), text: "", is_json: false, first_line: 1 }, file, 1));
        };
        let refuse = |message: &str| {
            let hint = format!("if the text itself starts with `{fence}`, put two lines of `---` before it");
            Error::new(Code::InvalidFrontMatter, message).on_line(first).hint(hint)
        };
        let (_, last, closing) =
            lines.find(|(line, ..)| *line == fence).ok_or_else(|| refuse("the front matter is never closed"))?;
        let mut document = Self::yaml(&file[opening.end..closing.start], first + 1)?;
        match document.value {
            Value::Object(_) => {}
            Value::Null => document.value = Object::new().into(),
            _ => return Err(refuse("the front matter must be lines of `key: value`")),
        }
        Ok((document, &file[closing.end..], last + 1))
    }

    /// Gives an error the line of the field or section that it names.
    pub fn locate(&self, error: Error) -> Error {
        let field = error.place.field.clone().unwrap_or_default();
        let mut path: Vec<String> =
            field.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(Into::into).collect();
        if let Some(name) = &error.place.section {
            // The last of that name, because a duplicate is at fault where it comes again.
            let named = |key: &str| {
                let index = self.value[key].as_array()?.iter().rposition(|section| section["name"] == **name)?;
                Some(vec![key.into(), index.to_string()])
            };
            path = named("system").or_else(|| named("sections")).unwrap_or(path);
        }
        let line = (1..=path.len()).rev().find_map(|steps| self.line_of(&path[..steps]));
        error.on_line(self.first_line + line.unwrap_or(1) - 1)
    }

    /// Both parsers tell their position only in an error, so this walks to the field and fails there.
    fn line_of(&self, path: &[String]) -> Option<usize> {
        if self.is_json {
            return Some(Seek(path).deserialize(&mut serde_json::Deserializer::from_str(self.text)).err()?.line());
        }
        let sought = serde_saphyr::with_deserializer_from_str_with_options(self.text, yaml_options(), |parser| {
            Seek(path).deserialize(parser)
        });
        yaml_line(&sought.err()?)
    }
}

/// Reads a value as a `T`, with an error that names the field.
pub fn typed<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|error| {
        let refusal = Error::new(Code::InvalidField, shortened(&error.to_string()));
        match serde_path_to_error::deserialize::<_, T>(value) {
            Err(error) if error.path().iter().next().is_some() => refusal.in_field(error.path()),
            _ => refusal,
        }
    })
}

/// Serde quotes a string of the wrong type in full, and it may be a whole prompt.
fn shortened(message: &str) -> String {
    match message.rsplit_once("\", expected ") {
        Some((_, expected)) if message.starts_with("invalid type: string") => format!("expected {expected}, not text"),
        _ => message.into(),
    }
}

pub fn object(value: impl serde::Serialize) -> Object {
    match serde_json::to_value(value) {
        Ok(Value::Object(object)) => object,
        _ => unreachable!("only structs with text keys are passed"),
    }
}

/// Fails on reaching the end of its path.
struct Seek<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the field that is sought")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("found"))?;
        while let Some(key) = map.next_key::<String>()? {
            if key == *step { map.next_value_seed(Seek(rest))? } else { map.next_value::<IgnoredAny>().map(drop)? }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| de::Error::custom("found"))?;
        for _ in 0..step.parse().unwrap_or(0) {
            list.next_element::<IgnoredAny>()?;
        }
        list.next_element_seed(Seek(rest))?;
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }
}

/// A JSON value with no key twice in an object. `Value` would silently keep the last.
struct Unique(Value);

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(UniqueVisitor).map(Self)
    }
}

struct UniqueVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for UniqueVisitor {
    type Value = Value;

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).map(|item| item.map(|Unique(value)| value)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut object = Object::new();
        while let Some(key) = map.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(de::Error::custom(format!("duplicate key {}", quoted(&key))));
            }
            object.insert(key, map.next_value::<Unique>()?.0);
        }
        Ok(object.into())
    }
}
