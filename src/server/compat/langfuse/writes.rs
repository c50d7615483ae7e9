//! Creating, labelling and deleting. The SDKs send a write again after a 5xx, so once it is committed nothing here
//! may fail on the disk: the answer is made of what is already in memory.

use std::collections::BTreeSet;

use serde_json::json;

use super::fetch::read;
use super::text;
use super::versions::{label_in_query, labels_of, name_in_path};
use super::wire::{Create, LATEST, Prompt, Relabel, Type, Which};
use crate::api::Authorship;
use crate::decide::planners::{LangfuseSave, WhichVersion};
use crate::decide::{Command, Outcome, Pointer, Save, Write};
use crate::model::{At, Code, Error, Label, Name, Result, Scope, limits};
use crate::registry::{Call, Registry, now};
use crate::server::http::Wrote;

pub struct Deleted {
    pub revision: u64,
}

fn parse_labels<'a>(labels: impl IntoIterator<Item = &'a String>) -> Result<Vec<Label>> {
    let labels: Vec<Label> = labels.into_iter().map(|label| label.parse()).collect::<Result<_>>()?;
    limits::check_count("labels", labels.len(), limits::LABELS).map(|()| labels)
}

pub async fn create(registry: &Registry, call: &Call, request: Create) -> Result<Wrote<Prompt>> {
    let name: Name = request.name.trim().parse()?;
    let base = Scope::default();
    registry.planner(call).require_author(&name, &base)?;
    let kind = request.kind.unwrap_or(Type::Text);
    if kind != request.prompt.kind() {
        let error = Error::new(Code::InvalidField, format!("this is not a {kind} prompt"));
        return Err(error.in_field("prompt").hint("`text` takes a string, and `chat` a list of messages"));
    }
    let labels = parse_labels(request.labels.iter().flatten().filter(|label| *label != LATEST))?;
    let checked = registry.check(call, &name, &base, text::content(&request.prompt, request.config.as_ref())?).await?;
    let save = LangfuseSave {
        save: Save { labels, always_new: true, ..Save::new(name.clone(), base, checked) },
        is_chat: kind == Type::Chat,
        tags: request.tags,
    };
    let plan = |call: &Call| {
        let (commands, was_deleted) = registry.planner(call).langfuse_create(&save)?;
        Ok((Some(Write::new(commands, request.commit_message.clone())), was_deleted))
    };
    let (outcome, was_deleted) = registry.transact(call, |call| std::future::ready(plan(&call))).await?;
    // A deleted prompt stays archived while its return is only proposed.
    if let Some(proposal) = outcome.proposal.filter(|_| was_deleted) {
        return Err(awaits_approval(proposal));
    }

    // A token that may only create cannot read what it has made, and needs nothing that it did not send.
    let call = registry.renewed(call);
    let line = registry.serving_reader(&call).live_base(&name).ok();
    let Outcome { revision, proposal, .. } = outcome;
    let number = outcome.saved[0].version;
    let time = line.and_then(|line| line.time_of(revision).ok()).unwrap_or_else(now);
    let saved = Authorship { revision, time, actor: call.actor().subject.to_string(), reason: request.commit_message };
    let mut body = Prompt {
        proposal,
        ..Prompt::new(&name, number, request.prompt, request.config.unwrap_or_else(|| json!({})), saved)
    };
    body.tags = save.tags.or(line.map(|line| line.details().tags.clone())).unwrap_or_default();
    let held: BTreeSet<&str> =
        outcome.moved.iter().filter(|moved| moved.to == Some(number)).map(|moved| &*moved.label).collect();
    body.set_labels(held.into_iter().chain([LATEST]));
    Ok(Wrote { body, revision, created: true })
}

/// `path` is `NAME/versions/NUMBER`.
pub async fn relabel(registry: &Registry, call: &Call, path: &str, request: Relabel) -> Result<Wrote<Prompt>> {
    let parts = path.rsplit_once("/versions/").and_then(|(name, number)| Some((name, number.parse().ok()?)));
    let (name, number) =
        parts.ok_or_else(|| Error::new(Code::InvalidPath, "the path must end in `/versions/NUMBER`"))?;
    let name = name_in_path(name)?;
    let labels = parse_labels(&request.new_labels)?;
    let line = registry.reader(call)?.live_base(&name)?;
    let version = line.version(number)?;
    let mut body = read(line, version, &line.select(None, version)?, false)?;

    let pointers = labels.into_iter().map(|label| Pointer { name: name.clone(), scope: Scope::default(), label });
    let moves = pointers.map(|pointer| Command::Move { pointer, version: Some(number) });
    let outcome = registry.write(call, Write::new(moves, None)).await?;

    // A move that awaits approval leaves the labels as they were.
    let call = registry.renewed(call);
    let line = registry.reader(&call)?.at(Some(At::Revision(outcome.revision)))?.live_base(&name)?;
    body.set_labels(labels_of(line, version));
    body.proposal = outcome.proposal;
    body.updated_at = line.time_of(line.updated(version)).unwrap_or_else(|_| now());
    Ok(Wrote { body, revision: outcome.revision, created: false })
}

pub async fn delete(registry: &Registry, call: &Call, name: &str, request: &Which) -> Result<Deleted> {
    request.check()?;
    let name = name_in_path(name)?;
    let which = match (request.version, request.label.as_deref()) {
        (Some(number), _) => WhichVersion::Number(number),
        (None, Some(LATEST)) => WhichVersion::Newest,
        (None, Some(label)) => WhichVersion::Label(label_in_query(label)?),
        (None, None) => WhichVersion::All,
    };
    let plan = |call: &Call| Ok((Some(Write::new(registry.planner(call).langfuse_delete(&name, &which)?, None)), ()));
    let (outcome, ()) = registry.transact(call, |call| std::future::ready(plan(&call))).await?;
    outcome.proposal.map_or(Ok(Deleted { revision: outcome.revision }), |id| Err(awaits_approval(id)))
}

/// Langfuse's API cannot say "not yet", and any success would say that it is done.
fn awaits_approval(proposal: u32) -> Error {
    Error::new(Code::AwaitsApproval, format!("this awaits approval, as proposal {proposal}"))
}
