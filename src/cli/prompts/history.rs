//! `log` and `watch`.

use std::cmp::Reverse;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::json;

use super::layout::{self, joined, or};
use crate::api::audit::{EventFilter, ReadEvents};
use crate::api::{Cursor, EventView, Nothing, Status};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::{At, ErrorKind, Name, Result};

const DEFAULT_COUNT: usize = 30;
const RECONNECT_DELAY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Filter {
    /// Only events of this prompt, or of those that match a pattern such as 'team/**', also from before a rename
    name: Option<Name>,
    /// Only what this subject did
    #[arg(long, value_name = "SUBJECT")]
    actor: Option<String>,
    /// Only a type such as label.moved, or a family such as label
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    /// Only from this revision or time on
    #[arg(long, value_name = "WHEN")]
    since: Option<At>,
    /// Only up to this revision or time
    #[arg(long, visible_alias = "at", value_name = "WHEN")]
    until: Option<At>,
}

impl From<Filter> for EventFilter {
    fn from(Filter { name, actor, kind, since, until }: Filter) -> Self {
        Self { name, actor, kind, since, until }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  promptd log team/faq
  promptd log --type label --actor ci -n 100
  promptd log --all --json > audit.json")]
pub struct Log {
    #[command(flatten)]
    filter: Filter,
    /// How many events [default: the last 30, or all with --after]
    #[arg(long, short = 'n')]
    count: Option<usize>,
    /// Every event
    #[arg(long, conflicts_with = "count")]
    all: bool,
    /// Read forward from this revision, which is left out
    #[arg(long, value_name = "REVISION")]
    after: Option<Cursor>,
    /// Newest first
    #[arg(long)]
    reverse: bool,
}

impl Log {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { filter, count, all, after, reverse } = self;
        let from_end = after.is_none();
        let count = count.unwrap_or(if from_end && !all { DEFAULT_COUNT } else { usize::MAX });
        let limit = Some(crate::api::page_size(Some(count)));
        let request = ReadEvents { after, filter: filter.into(), reverse: from_end, limit };
        let mut events: Vec<EventView> = session.remote()?.list("events", &request, count).await?;
        // Pages from the end still have each commit's events in their own order.
        if from_end {
            events.sort_by_key(|event| Reverse((event.notice.revision, event.notice.index)));
        }
        events.truncate(count);
        if from_end != reverse {
            events.reverse();
        }
        let heading = ["REV", "TIME", "ACTOR", "EVENT", "WHAT", "REASON"];
        session.print_list("events", &events, |events| layout::table(heading, events.iter().map(row)));
        Ok(())
    }
}

fn row(event: &EventView) -> [String; 6] {
    let notice = &event.notice;
    let prompt = notice.name.as_ref().map(|name| {
        let scope = notice.scope.clone().unwrap_or_default();
        match (&notice.label, notice.version.flatten()) {
            (Some(label), to) => {
                format!("{} {}", layout::scoped(format!("{name}@{label}"), &scope), layout::step(notice.from, to))
            }
            (None, Some(version)) => layout::scoped(format!("{name}@{version}"), &scope),
            (None, None) => layout::scoped(name, &scope),
        }
    });
    let what = [
        notice.old_name.as_ref().map(|old| format!("{old} ->")),
        prompt.or_else(|| notice.scope.as_ref().map(ToString::to_string)),
        notice.split.as_deref().map(|split| format!("split {}", layout::shares(split))),
        notice.rollback.then(|| "(rollback)".into()),
        notice.approved.then(|| "(approved)".into()),
        notice.undo.then(|| "(undo)".into()),
        notice.proposal.map(|proposal| format!("(proposal {proposal})")),
        notice.default_label.as_ref().map(|label| format!("to {label}")),
        event.file.clone(),
        event.id.clone(),
        event.subject.as_ref().map(|subject| format!("for {subject}")),
    ];
    [
        notice.revision.to_string(),
        layout::time(event.time),
        or(event.actor.as_ref(), "-"),
        notice.kind.clone(),
        joined(what.into_iter().flatten(), " "),
        joined(event.reason.iter().chain(&event.cause), "; "),
    ]
}

#[derive(clap::Args)]
#[command(after_help = "If the connection breaks, it goes on from the last commit that it printed.

Examples:
  promptd watch
  promptd watch --json | jq -c 'select(.type == \"label.moved\")'")]
pub struct Watch {
    /// Start past this revision, or HISTORY:REVISION [default: the newest]
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
}

impl Watch {
    pub async fn run(self, session: &Session) -> Result<()> {
        follow(session, self.after, EventFilter::default(), |event| {
            let line =
                if session.json { json!(event).to_string() } else { one_line(joined(row(event), "  ").trim_end()) };
            line + "\n"
        })
        .await
    }
}

/// Prints each event as `line` writes it, and reconnects for as long as the daemon may come back.
pub async fn follow(
    session: &Session,
    after: Option<Cursor>,
    filter: EventFilter,
    line: impl Fn(&EventView) -> String,
) -> Result<()> {
    let remote = session.remote()?;
    // With the history in the cursor, a daemon that comes back with another log is noticed.
    let Status { history, revision, .. } = remote.get("status", &Nothing {}).await?;
    let mut cursor = after.unwrap_or(Cursor { history: None, revision });
    cursor.history.get_or_insert(history);
    loop {
        match remote.watch_where(&cursor, filter.clone()).await {
            Ok(mut commits) => {
                eprintln!("Watching after revision {}.", cursor.revision);
                while let Some(commit) = commits.next().await.transpose()? {
                    session.write(&commit.events.iter().map(&line).collect::<String>());
                    cursor.revision = commit.revision;
                }
                eprintln!("The connection ended. Reconnecting.");
            }
            Err(error) if matches!(error.kind, ErrorKind::Unavailable | ErrorKind::Provider | ErrorKind::Busy) => {}
            Err(error) => return Err(error),
        }
        tokio::time::sleep(RECONNECT_DELAY).await;
    }
}
