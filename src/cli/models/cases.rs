//! A file of cases, and whether a run gave what its case expects.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{Answer, Ran};
use crate::model::{Error, Object, Result, json};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub line: usize,
    #[serde(default)]
    pub variables: Object,
    /// Answers by question, or the whole output.
    pub expected: Option<Value>,
    /// A text that the output must hold.
    pub contains: Option<String>,
}

/// A file, or standard input for `-`.
pub fn read_text(path: &Path) -> Result<String> {
    let text = if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    text.map_err(|error| Error::not_found("unreadable_file", format!("cannot read {}: {error}", path.display())))
}

/// All are read before any is run, so that a bad line costs no credit.
pub fn read(path: &Path) -> Result<Vec<Case>> {
    let text = read_text(path)?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines()).filter(|(_, text)| !text.trim().is_empty());
    let cases = lines.map(|(line, text)| {
        let invalid = |message: &str| {
            let error = Error::refused("invalid_case", message).in_file(path.display()).on_line(line);
            error.hint(r#"a line is like {"variables": {"ticket": "..."}, "expected": {"urgent": true}}"#)
        };
        let case: Case = json::parse(text.as_bytes()).map_err(|error| invalid(&error.message))?;
        match &case.expected {
            None | Some(Value::String(_) | Value::Object(_)) => Ok(Case { line, ..case }),
            Some(_) => Err(invalid("`expected` is an object of answers, or the text of the output")),
        }
    });
    let cases: Vec<Case> = cases.collect::<Result<_>>()?;
    if cases.is_empty() {
        return Err(Error::refused("invalid_case", "the file holds no case").in_file(path.display()));
    }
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
