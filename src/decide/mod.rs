//! Every rule of the registry, permissions included. Pure: the same state and commands give the same events.

mod admin;
mod catalogue;
mod command;
mod effects;
pub mod erasure;
mod labels;
mod links;
mod policies;
mod projects;
mod prompts;
mod proposals;
mod save;
mod sources;
mod trials;
mod version;

use std::cell::OnceCell;

use indexmap::IndexSet;

pub use command::{Checked, Command, Outcome, Pointer, RunSubject, Save, SavedVersion};
pub use effects::changed_prompts;
pub use version::inherit_syntax;

use crate::api::MovedLabel;
use crate::model::{
    Blobs, Caller, Digest, Error, Event, PromptId, Reference, Result, Scope, ScopeId, Split, Staged, Store, Time,
};
use crate::state::State;

/// What the outside world contributes to a decision.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub state: &'a State,
    pub store: &'a dyn Store,
    pub caller: &'a Caller,
    pub now: Time,
    /// Salts the scopes that this decision creates. Secret, and random outside tests.
    pub entropy: &'a dyn Fn() -> [u8; 16],
}

pub struct Decision {
    /// Empty if nothing changes.
    pub events: Vec<Event>,
    /// All that the events refer to and that may not be stored yet.
    pub blobs: Blobs,
    /// With the events applied. Whoever commits them sets its `head`.
    pub state: State,
    pub outcome: Outcome,
    /// The lines for which consumers may now get something else.
    pub touched: IndexSet<(PromptId, Scope)>,
}

pub fn decide(situation: Situation, commands: &[Command]) -> Result<Decision> {
    // A run has happened, also if its token was revoked while the model worked.
    if !matches!(commands, [Command::RecordRun { .. }]) {
        situation.state.check_caller(situation.caller, situation.now)?;
    }
    let (step, basis) = Step::check(situation, commands)?;
    Ok(match basis {
        Some(basis) => step.into_proposal(basis),
        None => step,
    }
    .into_decision())
}

/// What `commands` would do once any approval is given, and whether they need one. Never to be committed.
pub fn try_out(situation: Situation, commands: &[Command]) -> Result<(Decision, bool)> {
    Step::check(situation, commands).map(|(step, basis)| (step.into_decision(), basis.is_some()))
}

/// A state in which `save` is live, and the reference that reads it. It is checked like any save, but for the
/// right to save and promote, and is never committed.
pub fn preview(situation: Situation, save: &Save) -> Result<(Decision, Reference)> {
    let mut step = Step::new(situation);
    let reference = step.stage(save)?;
    step.check_versions()?;
    Ok((step.into_decision(), reference))
}

/// A decision in the making. Each command sees the effect of those before it. Links between prompts are
/// checked once, at the end, so that prompts that include each other can change together in any order.
struct Step<'a> {
    before: Situation<'a>,
    caller: &'a Caller,
    state: State,
    events: Vec<Event>,
    blobs: Blobs,
    outcome: Outcome,
    /// The saves, each with its prompt and its version.
    saves: Vec<(&'a Save, PromptId, u32)>,
    touched: IndexSet<(PromptId, Scope)>,
    /// A right to promote that the caller lacks, which is no fault if the write becomes a proposal.
    unpromotable: OnceCell<Error>,
    /// The proposal that is being approved, and its basis.
    approving: Option<(u32, Digest)>,
}

impl<'a> Step<'a> {
    fn new(before: Situation<'a>) -> Self {
        let mut state = before.state.clone();
        state.revision = state.revision + 1;
        state.time = state.time.max(before.now);
        let (events, blobs, outcome, saves, touched, unpromotable, approving) = Default::default();
        Self { before, caller: before.caller, state, events, blobs, outcome, saves, touched, unpromotable, approving }
    }

    fn run(&mut self, command: &'a Command) -> Result<()> {
        match command {
            Command::Save(save) => self.save(save).map_err(|error| error.in_prompt(&save.name)),
            Command::Move { pointer, version } => self.move_label(pointer, *version),
            Command::Expect { pointer, version } => self.expect(pointer, *version),
            Command::Rollback(pointer) => self.rollback(pointer),
            Command::Split { pointer, shares } => self.split(pointer, shares),
            Command::Withdraw { name, version } => self.withdraw(name, *version),
            Command::Approve(proposal) => self.approve(*proposal),
            Command::Reject(proposal) => self.reject(*proposal),
            Command::Erase(erase) => self.erase(erase),
            Command::Rename { name, to } => self.rename(name, to),
            Command::Archive(name) => self.set_archived(name, true),
            Command::Restore(name) => self.set_archived(name, false),
            Command::Describe { name, scope, description, tags } => {
                self.describe(name, scope.as_ref(), description.as_ref(), tags.as_ref())
            }
            Command::SetDefaultLabel { name, label } => self.set_default_label(name, label),
            Command::AcceptFile { file, digest, modified, replaces } => {
                self.accept_file(file, *digest, *modified, *replaces)
            }
            Command::RefuseFile { file, digest, cause } => self.refuse_file(file, *digest, cause),
            Command::ForgetFile(file) => self.forget_file(file),
            Command::Claim { file, name, scope, content, details } => {
                self.claim(file, name, scope, content, details.as_ref())
            }
            Command::CreateToken { name, subject, secret, expires, grants } => {
                self.create_token(name, subject, *secret, *expires, grants)
            }
            Command::RevokeToken(token) => self.revoke_token(*token),
            Command::SetDocument { shelf, id, body } => self.set_document(*shelf, id, body.as_ref()),
            Command::RecordRun { subject, run } => self.record_run(subject, run),
            Command::Evaluate { name, scope, version, evaluation } => self.evaluate(name, scope, *version, evaluation),
        }
    }

    /// Runs the commands and the checks of the whole. Also gives the basis of the proposal that they must become.
    fn check(situation: Situation<'a>, commands: &'a [Command]) -> Result<(Self, Option<Digest>)> {
        let mut step = Self::new(situation);
        commands.iter().try_for_each(|command| step.run(command))?;
        step.finish().map(|basis| (step, basis))
    }

    fn finish(&mut self) -> Result<Option<Digest>> {
        self.check_not_erased()?;
        self.check_versions()?;
        self.check_links()?;
        self.check_models_in_use()?;
        self.review()
    }

    fn into_decision(self) -> Decision {
        let changed = !self.events.is_empty();
        let state = if changed { self.state } else { self.before.state.clone() };
        let outcome = Outcome { revision: state.revision, changed, ..self.outcome };
        Decision { events: self.events, blobs: self.blobs, state, outcome, touched: self.touched }
    }

    fn emit(&mut self, event: Event) {
        self.state.apply(&event, &self.blobs);
        if let Some((prompt, scope)) = event.subject().filter(|_| event.is_promotion()) {
            let scope = scope.and_then(|id| self.state.scope(id)).cloned().unwrap_or_default();
            if let Event::LabelMoved { label, from, to, split, .. } = &event {
                let name = self.state.prompt(prompt).name().clone();
                let split = split.as_ref().map(Split::shares);
                self.outcome.moved.push(MovedLabel {
                    name,
                    scope: scope.clone(),
                    label: label.clone(),
                    from: *from,
                    to: *to,
                    split,
                });
            }
            self.touched.insert((prompt, scope));
        }
        self.events.push(event);
    }

    fn store(&self) -> Staged<'_> {
        Staged { blobs: &self.blobs, stored: self.before.store }
    }

    fn scope_id(&mut self, scope: &Scope) -> ScopeId {
        self.state.scope_id(scope).unwrap_or_else(|| {
            let salt = hex::encode((self.before.entropy)());
            let id = self.state.next_scope_id();
            let text = self.blobs.put(format!("{scope}\n{salt}"));
            self.emit(Event::ScopeCreated { scope: id, text });
            id
        })
    }
}
