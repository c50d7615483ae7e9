//! `promote` and `rollback`.

use std::time::Duration;

use super::input::{Reason, json_argument};
use super::layout;
use super::read::Where;
use crate::api::{self, Move, MovedLabel, Written};
use crate::cli::{Session, consumers};
use crate::consumer::transport::Remote;
use crate::model::{Code, Error, Label, Name, Reference, Result, Scope, Selector};

#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  promptd promote team/faq@4 -m 'Passed review'
  promptd promote team/faq@canary --label stable --expect 3
  promptd promote team/faq@4 team/persona@2 --dry-run
  promptd promote --remove team/faq@canary
  promptd promote --moves '[{"name": "team/faq", "label": "eu", "version": 2, "scope": "server"}]'"#)]
pub struct Promote {
    /// NAME@VERSION, or NAME@LABEL for the version that this label is at
    #[arg(value_name = "VERSION", required_unless_present_any = ["remove", "moves"])]
    versions: Vec<Reference>,
    /// The label to move [default: each prompt's default label]
    #[arg(long, short, requires = "versions")]
    label: Option<Label>,
    /// Remove this label; may be repeated
    #[arg(long, value_name = "NAME@LABEL")]
    remove: Vec<Reference>,
    /// Fail unless the label is at this version, or 0 for not set: one for each VERSION, then for each --remove
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    expect: Vec<u32>,
    /// Move the labels of the layers at this scope
    #[arg(long)]
    scope: Option<Scope>,
    /// The moves as the API takes them, each with its own label and scope: a JSON list or @FILE
    #[arg(long, value_name = "JSON", conflicts_with_all = ["versions", "remove", "expect", "scope"])]
    moves: Option<String>,
    /// Check everything and list what would change, but write nothing
    #[arg(long)]
    dry_run: bool,
    /// Return only when every client that uses these prompts has the change, or fail and name those that lack it
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// How long to wait
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "wait")]
    timeout: u64,
    #[command(flatten)]
    why: Reason,
}

impl Promote {
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let moves = match &self.moves {
            Some(moves) => json_argument("--moves", moves)?,
            None => self.moves(&remote).await?,
        };
        let request = api::Promote { moves, dry_run: self.dry_run, reason: self.why.reason };
        let written: Written = remote.post("promotions", &request).await?;
        layout::written(session, &written, "Done");
        if self.wait {
            wait(&remote, &request.moves, &written, Duration::from_secs(self.timeout)).await?;
        }
        Ok(())
    }

    async fn moves(&self, remote: &Remote) -> Result<Vec<Move>> {
        let misuse = |message: String| Err(Error::new(Code::InvalidArgument, message));
        let count = self.versions.len() + self.remove.len();
        if ![0, count].contains(&self.expect.len()) {
            return misuse(format!("give --expect once for each move: {count}, not {}", self.expect.len()));
        }
        let place = Where { scope: self.scope.clone(), at: None };
        let mut targets = Vec::new();
        for reference in &self.versions {
            let name = &reference.name;
            if reference.selector == Selector::Default {
                return misuse(format!("say which version to promote, as in `{name}@3`"));
            }
            let label = match &self.label {
                Some(label) => label.clone(),
                None => place.prompt(remote, name).await?.summary.default_label,
            };
            targets.push((name, label, Some(place.number(remote, reference).await?)));
        }
        for Reference { name, selector } in &self.remove {
            let Selector::Label(label) = selector else {
                return misuse(format!("say which label to remove, as in `{name}@canary`"));
            };
            targets.push((name, label.clone(), None));
        }
        let moves = targets.into_iter().enumerate().map(|(index, (name, label, version))| {
            let expect = self.expect.get(index).map(|version| Some(*version));
            Move { name: name.clone(), label, version: Some(version), split: None, scope: self.scope.clone(), expect }
        });
        Ok(moves.collect())
    }
}

/// A label that was in place already counts too, so that a promotion can be repeated in order to wait again.
async fn wait(remote: &Remote, moves: &[Move], written: &Written, timeout: Duration) -> Result<()> {
    if let Some(proposal) = written.proposal {
        return Err(Error::new(
            Code::NeedsApproval,
            format!("no consumer gets this until proposal {proposal} is approved"),
        ));
    }
    let asked = moves.iter().map(|it| {
        let name = it.name.clone();
        let scope = it.scope.clone().unwrap_or_default();
        let label = it.label.clone();
        let to = it.version.flatten();
        let made = written.moved.iter().find(|made| (&made.name, &made.scope, &made.label) == (&name, &scope, &label));
        made.cloned().unwrap_or(MovedLabel { name, scope, label, from: to, to, split: None })
    });
    let count = consumers::wait(remote, &asked.collect::<Vec<_>>(), written.revision, timeout).await?;
    eprintln!("Consumers that have it: {count} of {count}.");
    Ok(())
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  promptd rollback team/faq -m 'Answers got too long'
  promptd rollback team/faq@canary --expect 5")]
pub struct Rollback {
    #[command(flatten)]
    change: LabelChange,
}

/// A change of one label that names no version to go to.
#[derive(clap::Args)]
pub struct LabelChange {
    /// NAME@LABEL, or NAME for its default label
    #[arg(value_name = "NAME[@LABEL]", value_parser = name_and_label)]
    pub target: (Name, Option<Label>),
    /// Change the label of the layer at this scope
    #[arg(long)]
    pub scope: Option<Scope>,
    /// Fail unless the label, or its largest share, is at this version
    #[arg(long, value_name = "VERSION")]
    pub expect: Option<u32>,
    /// Check everything and list what would change, but write nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub why: Reason,
}

fn name_and_label(text: &str) -> Result<(Name, Option<Label>)> {
    match text.parse()? {
        Reference { name, selector: Selector::Default } => Ok((name, None)),
        Reference { name, selector: Selector::Label(label) } => Ok((name, Some(label))),
        _ => Err(Error::new(Code::InvalidArgument, "name a label; `promptd promote` goes to a chosen version")),
    }
}

impl Rollback {
    pub async fn run(self, session: &Session) -> Result<()> {
        let LabelChange { target: (name, label), scope, expect, dry_run, why: Reason { reason } } = self.change;
        let request = api::Rollback { name, label, scope, expect, dry_run, reason };
        layout::written(session, &session.remote()?.post("rollbacks", &request).await?, "Rolled back");
        Ok(())
    }
}
