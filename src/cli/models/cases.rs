//! A file of cases, and whether a run gave what its case expects.

use std::path::Path;

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Answer, Ran};
use crate::cli::Session;
use crate::cli::prompts::input::read_text;
use crate::model::name::quoted;
use crate::model::{Code, Error, Object, Place, Result, Warning, json, suggestion};

#[derive(Default, Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub line: usize,
    #[serde(default)]
    pub variables: Object,
    /// Answers by question, or the whole output.
    pub expected: Option<Value>,
    /// A text that the output must hold.
    pub contains: Option<String>,
    /// Such as an id or a note.
    #[serde(flatten)]
    pub others: Object,
}

/// All are read before any is run, so that a bad line costs no credit.
pub fn read(session: &Session, path: &Path) -> Result<Vec<Case>> {
    let text = read_text(path)?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let lines = (1..).zip(text.split(['\n', '\r'])).filter(|(_, text)| !text.trim().is_empty());
    let cases = lines.map(|(line, text)| {
        Case::read(line, text).map_err(|message| {
            let error = Error::new(Code::InvalidCase, message).in_file(path.display()).on_line(line);
            error.hint(r#"each line is like {"variables": {"ticket": "..."}, "expected": {"urgent": true}}"#)
        })
    });
    let cases: Vec<Case> = cases.collect::<Result<_>>()?;
    if cases.is_empty() {
        return Err(Error::new(Code::InvalidCase, "the file holds no case").in_file(path.display()));
    }
    let ignored: IndexSet<&String> = cases.iter().flat_map(|case| case.others.keys()).collect();
    let place = Place { file: Some(path.display().to_string()), ..Place::default() };
    let warning =
        |key: &String| Warning::new("unknown_key", format!("the key {} is ignored", quoted(key)), place.clone());
    session.warn(&ignored.into_iter().map(warning).collect::<Vec<_>>());
    Ok(cases)
}

/// An answer as a case writes it: yes from one half up, an option, or the nearest level.
pub fn decided(answer: &Answer) -> Value {
    match answer {
        Answer::Noul { noul } => json!(*noul >= 0.5),
        Answer::Choice { choice, .. } => json!(choice),
        Answer::Score { score, .. } => json!(score.round() as u64),
    }
}

impl Case {
    fn read(line: usize, text: &str) -> Result<Self, String> {
        let case: Self = json::parse(text.as_bytes()).map_err(|error| error.message.clone())?;
        // A case that lost its variables or what it expects would still run, and could pass.
        let is_slip = |key: &&String| {
            case.variables.is_empty()
                || key.starts_with("expect")
                || suggestion(key, ["expected", "contains"]).is_some()
        };
        match (&case.expected, case.others.keys().find(is_slip)) {
            (_, Some(key)) => Err(format!("unknown key {}", quoted(key))),
            (None | Some(Value::String(_)), _) => Ok(Self { line, ..case }),
            (Some(Value::Object(answers)), _) if !answers.is_empty() => Ok(Self { line, ..case }),
            _ => Err("`expected` is an object of one or more answers, or the text of the output".into()),
        }
    }

    pub fn expects(&self) -> bool {
        self.expected.is_some() || self.contains.is_some()
    }

    pub fn is_met_by(&self, ran: &Ran) -> bool {
        let is_answered = |(id, expected): (&String, &Value)| {
            let given = ran.answers.as_ref().and_then(|answers| answers.get(id)).map(decided);
            given.is_some_and(|given| given == *expected || given.is_number() && given.as_f64() == expected.as_f64())
        };
        let is_expected = match &self.expected {
            Some(Value::Object(answers)) => answers.iter().all(is_answered),
            Some(text) => ran.output.as_deref().map(str::trim) == text.as_str().map(str::trim),
            None => true,
        };
        is_expected && self.contains.iter().all(|part| ran.output.as_ref().is_some_and(|output| output.contains(part)))
    }
}
