//! Edits of single sections: read the labelled version, change it, and save and promote in one commit.
//!
//! The commit expects the label where it was read, so no edit overwrites another write. Edits of one prompt
//! take turns, so only a save, a promotion or a file can make one start again.

mod start;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Call, Registry, Write};
use crate::api::edits::{EditPrompt, Edited};
use crate::decide::{self, Command, Outcome, Pointer, Save};
use crate::model::edit::Edit;
use crate::model::{Code, Content, Error, Name, Permission, Place, Result, Scope, Store, Warning, limits};
use crate::state::NOW;
use start::Start;

/// Edits that may wait for one prompt.
const WAITING: usize = 1024;
/// Races that one edit may lose before its caller is told.
const ATTEMPTS: usize = 64;

type Queue = Arc<tokio::sync::Mutex<()>>;

/// A queue for each prompt and scope that is being edited.
#[derive(Default)]
pub struct Edits(Mutex<HashMap<(Name, Scope), Queue>>);

impl Edits {
    fn queue(&self, name: &Name, scope: &Scope) -> Result<Queue> {
        let mut queues = self.0.lock();
        queues.retain(|_, queue| Arc::strong_count(queue) > 1);
        let queue = queues.entry((name.clone(), scope.clone())).or_default();
        if Arc::strong_count(queue) > WAITING {
            return Err(Error::busy(format!("{WAITING} edits of `{name}` are already waiting; try again")));
        }
        Ok(queue.clone())
    }
}

/// Gives further edits that depend on the content that they will be applied to.
type Adapt<'a> = &'a (dyn Fn(&Content) -> Vec<Edit> + Sync);

impl Registry {
    pub async fn edit(&self, call: &Call, request: EditPrompt) -> Result<Edited> {
        if request.edits.is_empty() {
            return Err(Error::new(Code::InvalidField, "there is nothing to change").in_field("edits"));
        }
        limits::check_count("edits", request.edits.len(), limits::SECTIONS)?;
        self.edit_with(call, request, &|_| Vec::new()).await
    }

    /// As `edit`. `adapt` is called for each attempt, and its edits come first.
    pub async fn edit_with(&self, call: &Call, request: EditPrompt, adapt: Adapt<'_>) -> Result<Edited> {
        let name = &request.name;
        let scope = request.scope.clone().unwrap_or_default();
        // Before any lookup, whose errors tell of sections. A first layer can be saved with either right.
        let is_new_layer = !scope.is_base() && call.state.find(name, NOW).is_none_or(|it| it.line(&scope).is_none());
        if !(is_new_layer && call.caller.may(Permission::Create, name, &scope)) {
            call.caller.require(Permission::Update, name, &scope)?;
        }
        let queue = self.edits.queue(name, &scope)?;
        let _turn = queue.lock().await;
        let mut attempts = 1;
        let mut lease = None;
        let mut may_be_behind = true;
        loop {
            let call = Call { state: self.state(), ..call.clone() };
            if let Some(outcome) = self.first_answer(&call)? {
                return self.edited(&request, outcome);
            }
            let (write, warnings) = match self.prepare_edit(&call, &request, &scope, adapt).await {
                Err(_) if std::mem::take(&mut may_be_behind) && self.was_behind(&call).await? => continue,
                prepared => prepared?,
            };
            match self.write(&call, write).await {
                Err(error) if error.code == Code::StaleLabel && attempts < ATTEMPTS => {
                    attempts += 1;
                    lease.get_or_insert_with(|| self.lease_turn());
                }
                outcome => {
                    let mut edited = self.edited(&request, outcome?)?;
                    edited.warnings.extend(warnings);
                    return Ok(edited);
                }
            }
        }
    }

    async fn prepare_edit(
        &self,
        call: &Call,
        request: &EditPrompt,
        scope: &Scope,
        adapt: Adapt<'_>,
    ) -> Result<(Write, Vec<Warning>)> {
        let (prompt, header) = call.state.live(&request.name, NOW)?;
        let label = request.label.as_ref().unwrap_or(&header.default_label);
        let pointer = Pointer { name: header.name.clone(), scope: scope.clone(), label: label.clone() };
        let goes_live = !request.draft && call.caller.may_set_label(&header.name, scope, label);
        let Start { live, version } = self.start_of_edit(call, prompt, &pointer, request, goes_live)?;

        let stored = version.map(|version| self.stored.content(&version.content)).transpose()?;
        let mut content = stored.as_deref().cloned().unwrap_or_default();
        let inherited = self.inherited(call, prompt, &pointer, &content)?;
        // The base may have changed syntax since. Text that is already saved must go on reading as it did.
        if stored.is_some() && inherited.content.syntax() != content.syntax() {
            content.syntax = Some(content.syntax());
        }
        let in_prompt = |error: Error| error.in_prompt(&header.name);
        for edit in adapt(&content).iter().chain(&request.edits) {
            edit.apply(&mut content, &inherited).map_err(in_prompt)?;
        }
        let checked = self.check(call, &header.name, scope, content).await?;

        // Writing back what is live saves nothing, even if the author has a draft that differs.
        let parent = live.filter(|live| live.id == checked.packed.id()).or(version).map(|parent| parent.number);
        let left = version.filter(|draft| !goes_live && Some(draft.number) != parent).map(|draft| {
            let message = format!("this is what is live, so nothing was saved; draft {} is as it was", draft.number);
            Warning::new("draft_kept", message, Place::default())
        });
        let draft = Save { parent, ..Save::new(header.name.clone(), scope.clone(), checked) };
        let promoting = [
            Command::Expect { pointer, version: live.map(|live| live.number) },
            Save { labels: vec![label.clone()], ..draft.clone() }.into(),
        ];
        // Under approval, the right to edit is enough to propose.
        let is_proposal = || {
            let may_be = !request.draft && !call.state.policies.is_empty();
            may_be && matches!(decide::try_out(self.situation(call), &promoting), Ok((_, true)))
        };
        // Nor does writing back the largest share end a canary.
        let is_split =
            prompt.line(scope).and_then(|line| line.position(label, NOW)).is_some_and(|it| it.split.is_some());
        let moves = !(is_split && live.is_some_and(|live| live.id == draft.checked.packed.id()));
        // A draft overwrites nothing, so it expects nothing.
        let commands = if moves && (goes_live || is_proposal()) { promoting.into() } else { vec![draft.into()] };
        Ok((Write::new(commands, request.reason.clone()), left.into_iter().collect()))
    }

    /// Reads the state at the outcome's revision, so that a retry gets the same answer.
    fn edited(&self, request: &EditPrompt, outcome: Outcome) -> Result<Edited> {
        let Outcome { revision, mut saved, warnings, proposal, .. } = outcome;
        let saved = saved.pop().expect("a save has a result");
        let state = self.state();
        let (prompt, header) = state.get(&saved.name, revision)?;
        let line = prompt.line(&saved.scope).expect("a version was saved to it");
        let label = request.label.as_ref().unwrap_or(&header.default_label);
        Ok(Edited {
            label: label.clone(),
            version: saved.version,
            parent: line.version(saved.version).and_then(|version| version.parent),
            created: saved.created,
            live: line.labelled(label, revision).is_some_and(|live| live.number == saved.version),
            proposal,
            name: saved.name,
            scope: saved.scope,
            revision,
            warnings,
        })
    }
}
