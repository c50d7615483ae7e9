//! The conditions of a list, each of which a version must meet.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::{Value, json};

use super::versions::{id_of, labels_of, type_of};
use super::wire::List;
use crate::model::name::{nfc, quoted};
use crate::model::{Code, Error, Result, Time, json, limits};
use crate::query::{Version, VisibleLine};

const CONDITIONS: usize = 32;

#[derive(Deserialize)]
struct Written {
    column: String,
    operator: String,
    #[serde(default)]
    value: Value,
}

pub enum Condition {
    Texts(TextColumn, TextTest),
    /// How the column may compare with the number.
    Number(NumberColumn, &'static [Ordering], f64),
}

#[derive(Clone, Copy)]
pub enum TextColumn {
    Id,
    Name,
    Type,
    Labels,
    Tags,
}

#[derive(Clone, Copy)]
pub enum NumberColumn {
    Version,
    Created,
    Updated,
}

pub enum TextTest {
    AnyOf(Vec<String>),
    AllOf(Vec<String>),
    NoneOf(Vec<String>),
    /// With both texts in lower case.
    Search(fn(&str, &str) -> bool, String),
}

pub fn conditions(request: &List) -> Result<Vec<Condition>> {
    let written: Vec<Written> = match &request.filter {
        Some(filter) => json::parse(filter.as_bytes()).map_err(|error| error.in_field("filter"))?,
        None => [
            ("name", "=", json!(request.name)),
            ("labels", "=", json!(request.label)),
            ("tags", "=", json!(request.tag)),
            ("version", "=", json!(request.version)),
            ("updatedAt", ">=", json!(request.from_updated_at)),
            ("updatedAt", "<", json!(request.to_updated_at)),
        ]
        .into_iter()
        .filter(|(_, _, value)| !value.is_null())
        .map(|(column, operator, value)| Written { column: column.into(), operator: operator.into(), value })
        .collect(),
    };
    limits::check_count("conditions", written.len(), CONDITIONS)?;
    let unsupported = |it: &Written| {
        let message = format!("cannot filter {} by {} with that value", quoted(&it.column), quoted(&it.operator));
        Error::new(Code::InvalidFilter, message).hint("docs/langfuse.md lists the conditions")
    };
    written.iter().map(|it| it.condition().ok_or_else(|| unsupported(it))).collect()
}

impl Written {
    fn condition(&self) -> Option<Condition> {
        let time = || Some(self.value.as_str()?.parse::<Time>().ok()?.0 as f64);
        match self.column.as_str() {
            "id" => self.texts(TextColumn::Id),
            "name" => self.texts(TextColumn::Name),
            "type" => self.texts(TextColumn::Type),
            "labels" => self.texts(TextColumn::Labels),
            "tags" => self.texts(TextColumn::Tags),
            "version" => self.number(NumberColumn::Version, self.value.as_f64()?),
            "createdAt" => self.number(NumberColumn::Created, time()?),
            "updatedAt" => self.number(NumberColumn::Updated, time()?),
            _ => None,
        }
    }

    fn texts(&self, column: TextColumn) -> Option<Condition> {
        let options = || Vec::<String>::deserialize(&self.value).ok();
        // Langfuse reads these two as SQL's wildcard and escape. Taking them as text would give other rows.
        let sought = || self.value.as_str().filter(|text| !text.contains(['%', '\\'])).map(str::to_lowercase);
        let test = match self.operator.as_str() {
            "=" if matches!(column, TextColumn::Name) => TextTest::AnyOf(vec![nfc(self.value.as_str()?).to_string()]),
            "=" => TextTest::AnyOf(vec![self.value.as_str()?.into()]),
            "any of" => TextTest::AnyOf(options()?),
            "all of" => TextTest::AllOf(options()?),
            "none of" => TextTest::NoneOf(options()?),
            "is not empty" => TextTest::Search(|text, _| !text.is_empty(), String::new()),
            "contains" => TextTest::Search(|text, sought| text.contains(sought), sought()?),
            "does not contain" => TextTest::Search(|text, sought| !text.contains(sought), sought()?),
            "starts with" => TextTest::Search(|text, sought| text.starts_with(sought), sought()?),
            "ends with" => TextTest::Search(|text, sought| text.ends_with(sought), sought()?),
            _ => return None,
        };
        Some(Condition::Texts(column, test))
    }

    fn number(&self, column: NumberColumn, number: f64) -> Option<Condition> {
        let orders: &[Ordering] = match self.operator.as_str() {
            "=" => &[Ordering::Equal],
            "<" => &[Ordering::Less],
            ">" => &[Ordering::Greater],
            "<=" => &[Ordering::Less, Ordering::Equal],
            ">=" => &[Ordering::Greater, Ordering::Equal],
            _ => return None,
        };
        Some(Condition::Number(column, orders, number))
    }
}

impl Condition {
    pub fn holds<'a>(&self, line: VisibleLine<'a>, version: &'a Version) -> Result<bool> {
        let millis = |revision| line.time_of(revision).map(|time| time.0 as f64);
        Ok(match self {
            Self::Texts(TextColumn::Id, test) => test.passes(&[id_of(line.name(), version.number)]),
            Self::Texts(TextColumn::Name, test) => test.passes(&[&**line.name()]),
            Self::Texts(TextColumn::Type, test) => {
                test.passes(type_of(line, version)?.map(|kind| kind.to_string()).as_slice())
            }
            Self::Texts(TextColumn::Labels, test) => test.passes(&labels_of(line, version).collect::<Vec<_>>()),
            Self::Texts(TextColumn::Tags, test) => test.passes(&line.details().tags),
            Self::Number(column, orders, number) => {
                let own = match column {
                    NumberColumn::Version => version.number.into(),
                    NumberColumn::Created => millis(version.revision)?,
                    NumberColumn::Updated => millis(line.updated(version))?,
                };
                orders.contains(&own.total_cmp(number))
            }
        })
    }
}

impl TextTest {
    fn passes(&self, texts: &[impl AsRef<str>]) -> bool {
        let has = |option: &String| texts.iter().any(|text| text.as_ref() == option);
        match self {
            Self::AnyOf(options) => options.iter().any(has),
            Self::AllOf(options) => options.iter().all(has),
            Self::NoneOf(options) => !options.iter().any(has),
            Self::Search(finds, sought) => texts.iter().any(|text| finds(&text.as_ref().to_lowercase(), sought)),
        }
    }
}
