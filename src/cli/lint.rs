//! Checking files with no daemon.

mod check;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Serialize;

use super::{Session, printable};
use crate::api::sources::Pushed;
use crate::model::{Code, Error, Label, Name, Place, Result, Scope, Warning};
use crate::server::watch::folder::{self, Contents};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check prompt files as the daemon would, and estimate their tokens. Needs no daemon
    Lint {
        /// Folders or files. Their prompts may include and extend each other
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
        /// Fail on warnings too
        #[arg(long)]
        strict: bool,
    },
}

#[derive(Default, Serialize)]
struct Report {
    errors: Vec<Warning>,
    warnings: Vec<Warning>,
    prompts: Vec<Estimate>,
}

#[derive(Serialize)]
struct Estimate {
    file: String,
    name: Name,
    scope: Scope,
    /// Of the enabled sections.
    tokens: usize,
    sections: Vec<SectionEstimate>,
}

#[derive(Serialize)]
struct SectionEstimate {
    name: String,
    tokens: usize,
    enabled: bool,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let Self::Lint { paths, strict } = self;
        let mut report = Report::default();
        let prompts = paths.iter().flat_map(|path| report.read(path)).collect();
        check::run(prompts, &mut report).await;
        for findings in [&mut report.errors, &mut report.warnings] {
            findings.sort_by(|a, b| (&a.place.file, a.place.line).cmp(&(&b.place.file, b.place.line)));
        }
        report.prompts.sort_by(|a, b| (&a.file, &a.name).cmp(&(&b.file, &b.name)));
        session.print(&report, Report::for_people);
        let passes = report.errors.is_empty() && (!strict || report.warnings.is_empty());
        Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn finding(error: &Error) -> Warning {
    let hint = error.hint.as_ref().map(|hint| format!(" (hint: {hint})")).unwrap_or_default();
    Warning::new(&error.code, format!("{}{hint}", error.message), error.place.clone())
}

impl Report {
    /// The prompts below `root`. Files are named as the user would open them.
    fn read(&mut self, root: &Path) -> Vec<Pushed> {
        let Contents { prompts, mut errors, warnings } = folder::read_all(root, &Label::default())
            .unwrap_or_else(|error| Contents { errors: vec![error], ..Contents::default() });
        if prompts.is_empty() && errors.is_empty() {
            errors.push(Error::new(Code::NoPrompts, "it holds no prompt file"));
        }
        let is_folder = root.is_dir();
        let shown = |file: Option<&str>| match file {
            Some(file) if is_folder => root.join(file).display().to_string(),
            _ => root.display().to_string(),
        };
        let mut files = HashMap::new();
        let mut accepted = Vec::new();
        for Pushed { file, prompt } in prompts {
            match files.insert((prompt.name.clone(), prompt.scope.clone()), file.clone()) {
                None => accepted.push(Pushed { file: shown(Some(&file)), prompt }),
                Some(other) => {
                    let twice = Error::new(Code::DuplicatePrompt, format!("{other} gives this prompt too"));
                    errors.push(prompt.locate(&file, &twice));
                }
            }
        }
        let placed = |mut finding: Warning| {
            finding.place.file = Some(shown(finding.place.file.as_deref()));
            finding
        };
        self.errors.extend(errors.iter().map(finding).map(placed));
        self.warnings.extend(warnings.into_iter().map(placed));
        accepted
    }

    fn for_people(&self) -> String {
        let mut lines = Vec::new();
        for Estimate { file, name, scope, tokens, sections } in &self.prompts {
            lines.push(format!("{file}: {}, about {tokens} tokens", scope.describe(name)));
            for SectionEstimate { name, tokens, enabled } in sections {
                lines.push(format!("{tokens:>8}  {name}{}", if *enabled { "" } else { " (disabled)" }));
            }
        }
        for (severity, findings) in [("warning", &self.warnings), ("error", &self.errors)] {
            // `file:line:` is what editors and CI logs turn into a link.
            lines.extend(findings.iter().map(|found| {
                let line = found.place.line.map(|line| format!(":{line}")).unwrap_or_default();
                let rest = Warning { place: Place { file: None, line: None, ..found.place.clone() }, ..found.clone() };
                format!("{}{line}: {severity}: {rest} [{}]", found.place.file.as_deref().unwrap_or("?"), found.code)
            }));
        }
        let count = |count: usize, what: &str| format!("{count} {what}{}", if count == 1 { "" } else { "s" });
        let counts = [(self.prompts.len(), "prompt"), (self.errors.len(), "error"), (self.warnings.len(), "warning")];
        lines.push(counts.map(|(number, what)| count(number, what)).join(", "));
        printable(&lines.join("\n"))
    }
}
