//! `audit`, `changes`, `revert` and `blame`.

use std::process::ExitCode;

use reqwest::Method;
use serde_json::Value;

use super::Session;
use super::prompts::history::{self, Filter};
use super::prompts::input::{Reason, word};
use super::prompts::layout::{self, joined, or};
use super::prompts::read::Where;
use super::releases::diffs;
use super::session::one_line;
use crate::api::Cursor;
use crate::api::audit::{AuditFormat, Blame, BlamedPart, ExportEvents, ListChanges, RegistryChange, Revert, ShowBlame};
use crate::client::causes;
use crate::model::{At, Code, Error, Name, Reference, Result, Share};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Export the log as JSON Lines or CSV, oldest first
    #[command(after_help = "Examples:
  promptd audit --since 2027-01-01T00:00:00Z --format csv > audit.csv
  promptd audit 'billing/**' --type label --follow")]
    Audit {
        #[command(flatten)]
        filter: Filter,
        /// jsonl or csv
        #[arg(long, default_value = "jsonl", value_parser = word::<AuditFormat>)]
        format: AuditFormat,
        /// Then keep printing events as they happen
        #[arg(long, short, conflicts_with = "until")]
        follow: bool,
    },
    /// Compare the whole registry at two moments
    #[command(after_help = "Examples:
  promptd changes 2027-01-04T09:00:00Z
  promptd changes 120 140 --name 'billing/**'")]
    Changes {
        /// A revision or a time
        from: At,
        /// [default: now]
        to: Option<At>,
        /// Only this prompt, or those that match a pattern
        #[arg(long)]
        name: Option<Name>,
    },
    /// Take a commit back, as a new commit
    #[command(after_help = "Example:
  promptd revert 131 -m 'Refund answers got worse'")]
    Revert {
        /// The commit, as `promptd log` numbers it
        revision: u64,
        /// Check everything and list what would change, but write nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        why: Reason,
    },
    /// Show who last changed each section of a version
    Blame {
        /// NAME, NAME@LABEL or NAME@VERSION
        reference: Reference,
        #[command(flatten)]
        place: Where,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let remote = session.remote()?;
        match self {
            Self::Audit { filter, format, follow: true } => {
                session.write(&format.heading());
                let start = Cursor { history: None, revision: 0 };
                history::follow(session, Some(start), filter.into(), |event| format.line(event)).await?;
            }
            Self::Audit { filter, format, follow: false } => {
                let query = ExportEvents { format, filter: filter.into() };
                pass_on(session, remote.send(remote.request(Method::GET, &["v1", "audit"]).query(&query)).await?)
                    .await?;
            }
            Self::Changes { from, to, name } => {
                let request = ListChanges { from, to, name, after: None, limit: None };
                let changes: Vec<RegistryChange> = remote.list("changes", &request, usize::MAX).await?;
                session.print_list("changes", &changes, |changes| changes.iter().map(change).collect());
            }
            Self::Revert { revision, dry_run, why: Reason { reason } } => {
                let answer = remote.post("reverts", &Revert { revision, dry_run, reason }).await?;
                layout::written(session, &answer, &format!("Reverted revision {revision}"));
            }
            Self::Blame { reference, place: Where { scope, at } } => {
                session.print(&remote.get("blame", &ShowBlame { reference, scope, at }).await?, |blame: &Blame| {
                    layout::table(["PART", "VERSION", "TIME", "ACTOR", "REASON"], blame.parts.iter().map(blamed))
                });
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Writes whole lines, because a chunk can end inside a character.
async fn pass_on(session: &Session, mut response: reqwest::Response) -> Result<()> {
    let broken = |error: reqwest::Error| {
        Error::new(Code::IncompleteExport, format!("the export broke off: {}", causes(&error.without_url())))
    };
    let mut held = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        held.extend_from_slice(&chunk);
        let whole = memchr::memrchr(b'\n', &held).map_or(0, |last| last + 1);
        session.write(&String::from_utf8_lossy(held.drain(..whole).as_slice()));
    }
    Ok(())
}

fn change(RegistryChange { kind, name, scope, label, id, before, after, diffs: texts }: &RegistryChange) -> String {
    let name = joined(name.iter().map(|it| &**it).chain(label.as_deref()).chain(id.as_deref()), "@");
    let position = |it: &Value| match serde_json::from_value::<Vec<Share>>(it["split"].clone()) {
        Ok(shares) => layout::shares(&shares),
        Err(_) => or(it["version"].as_u64(), "none"),
    };
    let how = match (before.as_object(), after.as_object()) {
        _ if label.is_some() => format!("{} -> {}", position(before), position(after)),
        _ if kind == "versions" => {
            format!("latest {} -> {}", or(before["latest"].as_u64(), "none"), or(after["latest"].as_u64(), "none"))
        }
        (Some(old), Some(new)) if old != new => {
            let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
            let differing = keys.filter(|key| before[key] != after[key]);
            joined(differing.map(|key| format!("{key} {} -> {}", before[key], after[key])), "; ")
        }
        _ if before.is_null() => "added".into(),
        _ if after.is_null() => "removed".into(),
        (Some(_), Some(_)) => "changed".into(),
        _ => format!("{before} -> {after}"),
    };
    let what = layout::scoped(name, &scope.clone().unwrap_or_default());
    format!("{}\n{}", one_line(&format!("{kind} {what}: {how}")), diffs(texts))
}

fn blamed(BlamedPart { section, field, version, saved, or_earlier }: &BlamedPart) -> [String; 5] {
    [
        section.as_ref().map_or(or(field.as_ref(), ""), |section| format!("section {section}")),
        format!("{version}{}", if *or_earlier { " or earlier" } else { "" }),
        layout::time(saved.time),
        saved.actor.clone(),
        or(saved.reason.as_ref(), ""),
    ]
}
