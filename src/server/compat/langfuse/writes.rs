//! Creating, labelling and deleting. The SDKs send a write again after a 5xx, so once it is committed nothing here
//! reads the disk: the answer is made of what is already in memory.

use serde_json::json;

use super::fetch::{read, with_selection};
use super::text;
use super::versions::{Versions, name_in_path, require_read, type_of};
use super::wire::{Create, LATEST, Prompt, Relabel, Type, Which};
use crate::decide::{Checked, Command, Outcome, Pointer, Save};
use crate::model::{Code, Error, Label, Name, Permission, Result, Scope, limits};
use crate::registry::{Call, Registry, Write, now};
use crate::render::View;
use crate::server::http::Wrote;
use crate::state::{NOW, no_prompt};

/// Only the first version of a name can lose a race, and the next try finds the winner's.
const TRIES: usize = 3;

pub struct Deleted {
    pub revision: u64,
}

fn parse_labels<'a>(labels: impl IntoIterator<Item = &'a String>) -> Result<Vec<Label>> {
    let labels: Vec<Label> = labels.into_iter().map(|label| label.parse()).collect::<Result<_>>()?;
    limits::check_count("labels", labels.len(), limits::LABELS).map(|()| labels)
}

pub async fn create(registry: &Registry, mut call: Call, request: Create) -> Result<Wrote<Prompt>> {
    let name: Name = request.name.trim().parse()?;
    let base = Scope::default();
    if !call.caller.may(Permission::Create, &name, &base) {
        call.caller.require(Permission::Update, &name, &base)?;
    }
    let kind = request.kind.unwrap_or(Type::Text);
    if kind != request.prompt.kind() {
        let error = Error::new(Code::InvalidField, format!("this is not a {kind} prompt"));
        return Err(error.in_field("prompt").hint("`text` takes a string, and `chat` a list of messages"));
    }
    let labels = parse_labels(request.labels.iter().flatten().filter(|label| *label != LATEST))?;
    let checked = registry.check(&call, &name, &base, text::content(&request.prompt, request.config.as_ref())?).await?;
    check_references(registry, &call, &name, &checked)?;
    let save = Save { labels, always_new: true, ..Save::new(name.clone(), base, checked) };

    let mut tries = 0;
    let mut lease = None;
    let outcome = loop {
        let commands = commands(registry, &call, save.clone(), kind, request.tags.clone())?;
        tries += 1;
        match registry.write(&call, Write::new(commands, request.commit_message.clone())).await {
            Err(error) if error.code == Code::StaleVersion && tries < TRIES => {
                lease.get_or_insert_with(|| registry.lease_turn());
                call.state = registry.state();
            }
            outcome => break outcome?,
        }
    };
    let state = registry.state();
    // A deleted prompt stays archived while its return is only proposed.
    let versions = Versions::of(&state, &name, outcome.revision);
    let versions = versions.map_err(|error| outcome.proposal.map_or(error, awaits_approval))?;
    let version = versions.numbered(outcome.saved[0].version)?;
    let config = request.config.unwrap_or_else(|| json!({}));
    let saved = registry.stored.commit(outcome.revision).map_or_else(|_| now(), |commit| commit.time());
    let body = Prompt {
        commit_message: request.commit_message,
        proposal: outcome.proposal,
        ..Prompt::new(versions, version, request.prompt, config, &call.caller.actor.subject, saved)
    };
    Ok(Wrote { body, revision: outcome.revision, created: true })
}

/// A name that was deleted starts again with only the new version, under the next number: none is used twice.
fn commands(
    registry: &Registry,
    call: &Call,
    save: Save,
    kind: Type,
    tags: Option<Vec<String>>,
) -> Result<Vec<Command>> {
    let state = &*call.state;
    let name = save.name.clone();
    let old = state.get(&name, NOW).ok().filter(|(prompt, _)| !prompt.is_personal()).map(|(prompt, header)| Versions {
        state,
        header,
        line: &prompt.base,
        at: NOW,
    });
    let describe = |tags| Command::Describe { name: name.clone(), scope: None, description: None, tags: Some(tags) };
    if let Some(latest) = old.filter(|old| !old.header.archived).and_then(Versions::latest) {
        call.caller.require(Permission::Update, &name, &save.scope)?;
        if let Some(held) = type_of(state, &*registry.stored, latest)?.filter(|held| *held != kind) {
            return Err(Error::new(
                Code::WrongType,
                format!("`{name}` is a {held} prompt, and this version is {kind}"),
            ));
        }
        return Ok([save.into()].into_iter().chain(tags.map(describe)).collect());
    }
    let save = Save { expect_latest: Some(old.map_or(0, |old| old.line.versions.len() as u32)), ..save };
    let archived = old.filter(|old| old.header.archived);
    if archived.is_some() {
        let hint = "the prompt was deleted, and creating it again withdraws its old versions";
        call.caller.require(Permission::Delete, &name, &save.scope).map_err(|error| error.hint(hint))?;
    }
    let mut commands = Vec::from_iter(archived.map(|_| Command::Restore(name.clone())));
    // The save comes first and takes the labels that it lists, since no label may move twice in a commit.
    commands.push(save.into());
    let gone = archived.into_iter().flat_map(Versions::iter);
    commands.extend(gone.map(|version| Command::Withdraw { name: name.clone(), version: version.number }));
    commands.extend(tags.or(old.map(|_| Vec::new())).map(describe));
    Ok(commands)
}

/// Langfuse's own rules. A target that is missing, or that the caller may not read, is left to `decide`.
fn check_references(registry: &Registry, call: &Call, name: &Name, checked: &Checked) -> Result<()> {
    let view = View { state: &call.state, at: NOW, scopes: &[] };
    let base = Scope::default();
    for (reference, place) in &checked.findings.includes {
        let target =
            view.pick(reference, &base).ok().filter(|_| call.caller.may(Permission::Read, &reference.name, &base));
        let fault = match target {
            _ if reference.name == *name => "a prompt cannot refer to its own name",
            Some(target) if type_of(&call.state, &*registry.stored, target.version)? == Some(Type::Chat) => {
                "it is a chat prompt"
            }
            _ => continue,
        };
        return Err(Error::new(Code::InvalidReference, format!("cannot use `{reference}`: {fault}")).at(place));
    }
    Ok(())
}

/// `path` is `NAME/versions/NUMBER`.
pub async fn relabel(registry: &Registry, call: &Call, path: &str, request: Relabel) -> Result<Wrote<Prompt>> {
    let parts = path.rsplit_once("/versions/").and_then(|(name, number)| Some((name, number.parse().ok()?)));
    let (name, number) =
        parts.ok_or_else(|| Error::new(Code::InvalidPath, "the path must end in `/versions/NUMBER`"))?;
    let name = name_in_path(name)?;
    let labels = parse_labels(&request.new_labels)?;
    require_read(&call.caller, &name)?;
    let versions = Versions::of(&call.state, &name, NOW)?;
    let version = versions.numbered(number)?;
    let prompt = with_selection(versions, None, version, |it| read(&registry.stored, versions, version, it, false));
    // Why a draft cannot be served is part of the draft.
    let mut body = prompt.or_else(|error| versions.require_readable(&call.caller, version).and(Err(error)))?;

    let pointers = labels.into_iter().map(|label| Pointer { name: name.clone(), scope: Scope::default(), label });
    let moves = pointers.map(|pointer| Command::Move { pointer, version: Some(number) });
    let outcome = registry.write(call, Write::new(moves, None)).await?;
    // A move that awaits approval leaves the labels as they were, and a draft a draft.
    let state = registry.state();
    let versions = Versions::of(&state, &name, outcome.revision)?;
    let version = versions.numbered(number)?;
    versions
        .require_readable(&call.caller, version)
        .map_err(|error| outcome.proposal.map_or(error, awaits_approval))?;
    body.set_labels(versions, version);
    body.proposal = outcome.proposal;
    body.updated_at = registry.stored.commit(versions.updated(version)).map_or_else(|_| now(), |commit| commit.time());
    Ok(Wrote { body, revision: outcome.revision, created: false })
}

pub async fn delete(registry: &Registry, call: &Call, name: &str, request: &Which) -> Result<Deleted> {
    request.check()?;
    let name = name_in_path(name)?;
    call.caller.require(Permission::Delete, &name, &Scope::default())?;
    if let Some(outcome) = registry.first_answer(call)? {
        return deleted(&outcome);
    }
    let versions = Versions::of(&call.state, &name, NOW)?;
    let withdraw = |version| Command::Withdraw { name: name.clone(), version };
    let commands = match (request.version, &request.label) {
        (Some(number), _) => vec![withdraw(versions.numbered(number)?.number)],
        (None, Some(label)) => {
            let (label, version) = versions.labelled(&call.caller, label)?;
            let pointer =
                label.map(|label| Pointer { name: name.clone(), scope: Scope::default(), label: label.clone() });
            let expect = pointer.map(|pointer| Command::Expect { pointer, version: Some(version.number) });
            expect.into_iter().chain([withdraw(version.number)]).collect()
        }
        (None, None) => {
            vec![versions.latest().map(|_| Command::Archive(name.clone())).ok_or_else(|| no_prompt(&name))?]
        }
    };
    deleted(&registry.write(call, Write::new(commands, None)).await?)
}

fn deleted(outcome: &Outcome) -> Result<Deleted> {
    outcome.proposal.map_or(Ok(Deleted { revision: outcome.revision }), |id| Err(awaits_approval(id)))
}

/// Langfuse's API cannot say "not yet", and any success would say that it is done.
fn awaits_approval(proposal: u32) -> Error {
    Error::new(Code::AwaitsApproval, format!("this awaits approval, as proposal {proposal}"))
}
