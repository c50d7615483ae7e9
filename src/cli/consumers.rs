//! Who runs what.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use super::Session;
use super::prompts::layout::{joined, table, time};
use super::session::one_line;
use crate::api::MovedLabel;
use crate::api::consumers::{Consumer, Consumers, Held, ListConsumers, Want};
use crate::consumer::transport::Remote;
use crate::model::{At, Code, Context, Error, ErrorKind, Name, Reference, Result};

const POLL: Duration = Duration::from_millis(100);
/// How many consumers an error names.
const NAMED: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show which versions each consumer runs, and any fallback
    Consumers {
        /// Only this prompt, and those that include it
        name: Option<Name>,
        /// Only what is behind or has fallen back
        #[arg(long)]
        behind: bool,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let Self::Consumers { name, behind } = self;
        let mut consumers = list(&session.remote()?, None).await?;
        if name.is_some() || behind {
            let is_named = |other: &Name| name.as_ref().is_none_or(|name| name == other);
            consumers.retain_mut(|consumer| {
                consumer.holds.retain(|held| (held.behind || !behind) && names(held).any(is_named));
                consumer.fallbacks.retain(|fallback| is_named(&fallback.reference.name));
                !consumer.holds.is_empty() || !consumer.fallbacks.is_empty()
            });
        }
        session.print_list("consumers", &consumers, |consumers| {
            table(["CONSUMER", "ID", "PROMPT", "RUNS", "STATE", "SEEN"], consumers.iter().flat_map(rows))
        });
        Ok(ExitCode::SUCCESS)
    }
}

async fn list(remote: &Remote, at: Option<At>) -> Result<Vec<Consumer>> {
    let query = ListConsumers { at, ..ListConsumers::default() };
    let mut consumers: Vec<Consumer> = remote.list("consumers", &query, usize::MAX).await?;
    consumers.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
    Ok(consumers)
}

fn names(held: &Held) -> impl Iterator<Item = &Name> {
    held.uses.iter().chain([&held.want.reference.name])
}

fn describe(Want { reference, scopes, context }: &Want) -> String {
    let scopes = scopes.named().unwrap_or_default().into_iter().map(|scope| scope.to_string());
    let notes = joined(scopes.chain((*context == Context::Workflow).then(|| "workflow".into())), ", ");
    if notes.is_empty() { reference.to_string() } else { format!("{reference} ({notes})") }
}

fn versions(numbers: &[u32]) -> String {
    if numbers.is_empty() { "nothing".into() } else { joined(numbers.iter().map(|number| format!("v{number}")), "+") }
}

fn state(held: &Held) -> String {
    match held.behind {
        false => "current".into(),
        true if held.serving == held.versions => "behind on an include, layer, split or model".into(),
        true => format!("behind {}", versions(&held.serving)),
    }
}

fn rows(consumer: &Consumer) -> Vec<[String; 6]> {
    let seen = time(consumer.seen) + if consumer.silent { " (silent)" } else { "" };
    let row = |prompt, runs, state| [consumer.name.clone(), consumer.id.clone(), prompt, runs, state, seen.clone()];
    let holds = consumer.holds.iter().map(|held| row(describe(&held.want), versions(&held.versions), state(held)));
    let fallbacks = consumer.fallbacks.iter().map(|fallback| {
        let state = fallback.cause.as_ref().map_or("fallback".into(), |cause| format!("fallback: {cause}"));
        row(fallback.reference.to_string(), fallback.source.to_string(), state)
    });
    let rows: Vec<_> = holds.chain(fallbacks).collect();
    if rows.is_empty() { vec![row("-".into(), "nothing".into(), "idle".into())] } else { rows }
}

/// Returns once every consumer that the commit at `revision` concerns has it, with their number, and warns of
/// those that use a fallback instead. After `timeout`, the error names those that lack it.
///
/// A move with `from == to` stands for an earlier commit, as when a promotion is repeated in order to wait again.
pub async fn wait(remote: &Remote, moves: &[MovedLabel], revision: u64, timeout: Duration) -> Result<usize> {
    let started = Instant::now();
    for moved in moves {
        check_visible(remote, moved).await?;
    }
    let is_repeated = |held: &Held, moved: &MovedLabel| {
        let is_other_label =
            held.want.reference.name == moved.name && held.label.as_ref().is_some_and(|label| *label != moved.label);
        moved.from == moved.to && !is_other_label && names(held).any(|name| *name == moved.name)
    };
    let has_moved = moves.iter().any(|moved| moved.from != moved.to);
    while remote
        .get::<Consumers>("consumers", &ListConsumers { limit: Some(1), ..ListConsumers::default() })
        .await?
        .incomplete
    {
        if started.elapsed() >= timeout {
            let message = format!(
                "revision {revision} is saved, but the daemon has just started, and does not know its consumers yet"
            );
            return Err(Error::new(Code::ConsumersBehind, message).hint("repeat the command to wait again"));
        }
        tokio::time::sleep(POLL).await;
    }
    loop {
        let mut consumers = list(remote, Some(At::Revision(revision))).await?;
        for Consumer { holds, .. } in &mut consumers {
            holds.retain(|held| has_moved && held.changed || moves.iter().any(|moved| is_repeated(held, moved)));
        }
        let lagging = consumers.iter().filter_map(|it| Some((it, it.holds.iter().find(|held| held.behind)?)));
        let lagging: Vec<_> = lagging.collect();
        let concerned = consumers.iter().filter(|consumer| !consumer.holds.is_empty()).count();
        if lagging.is_empty() {
            warn_of_fallbacks(&consumers, moves);
            return Ok(concerned);
        }
        if started.elapsed() >= timeout {
            let lines = lagging.iter().take(NAMED).map(|(Consumer { name, id, seen, .. }, held)| {
                let prompt = describe(&held.want);
                let runs = versions(&held.versions);
                one_line(&format!("- {name} {id} runs {runs} of {prompt}, last seen {}", time(*seen)))
            });
            let message = format!(
                "revision {revision} is saved, but {} of {concerned} consumers do not have it:\n{}",
                lagging.len(),
                joined(lines, "\n")
            );
            return Err(Error::new(Code::ConsumersBehind, message).hint("see `promptd consumers --behind`"));
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A token that may not read a prompt sees none of its consumers, which would look like success.
async fn check_visible(remote: &Remote, moved: &MovedLabel) -> Result<()> {
    let reference = Reference::label(&moved.name, &moved.label);
    let query = serde_json::json!({"ref": reference, "scope": moved.scope});
    match remote.get::<serde::de::IgnoredAny>("resolve", &query).await {
        Err(error) if error.kind == ErrorKind::Forbidden => {
            Err(error.hint("the promotion is saved, but waiting for consumers needs this right"))
        }
        _ => Ok(()),
    }
}

fn warn_of_fallbacks(consumers: &[Consumer], moves: &[MovedLabel]) {
    let all = consumers.iter().flat_map(|consumer| consumer.fallbacks.iter().map(move |it| (consumer, it)));
    let concerned = all.filter(|(_, fallback)| moves.iter().any(|moved| moved.name == fallback.reference.name));
    for (Consumer { name, id, .. }, fallback) in concerned.take(NAMED) {
        let warning = format!("{name} {id} last used its {} text for {}", fallback.source, fallback.reference);
        eprintln!("warning: {}", one_line(&warning));
    }
}
