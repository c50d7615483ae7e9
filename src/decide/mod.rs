//! Every rule for writes, rights included. Pure: the same state and commands give the same events.

mod assumptions;
mod catalogue;
mod command;
mod documents;
mod effect;
pub mod erasure;
mod inputs;
mod labels;
mod links;
pub mod planners;
mod policies;
mod prompts;
mod proposals;
mod save;
mod sources;
mod tokens;
mod trials;
mod version;

pub use command::{
    Assumption, Checked, Command, Outcome, Pointer, PromptAddress, RunSubject, Save, SavedVersion, Write,
};
pub use effect::{Case, Effect};
pub use links::STRANDED_OVERRIDE;
pub use planners::Planner;
pub use version::inherit_syntax;

use std::cell::OnceCell;

use crate::api::MovedLabel;
use crate::model::{
    Blobs, Caller, Error, Event, PromptId, Reference, Result, Scope, ScopeId, Split, Staged, Store, Time,
};
use crate::render::dependants::Reach;
use crate::state::{About, NOW, State};
use proposals::Review;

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

impl<'a> Situation<'a> {
    /// For a decision that is never committed, so that its salts do not matter. Nor does the time: the caller's
    /// token has just been checked.
    pub fn trial(state: &'a State, store: &'a dyn Store, caller: &'a Caller) -> Self {
        Self { state, store, caller, now: Time::default(), entropy: &|| [0; 16] }
    }
}

pub struct Decision {
    /// Empty if nothing changes.
    pub events: Vec<Event>,
    /// All that the events refer to and that may not be stored yet.
    pub blobs: Blobs,
    /// With the events applied. Whoever commits them seals it.
    pub state: State,
    pub outcome: Outcome,
}

pub fn decide(situation: Situation, commands: &[Command]) -> Result<Decision> {
    // A run has happened, also if its token was revoked while the model worked.
    if !matches!(commands, [Command::RecordRun { .. }]) {
        situation.state.check_caller(situation.caller, situation.now)?;
    }
    let mut transaction = Transaction::new(situation);
    Ok(match transaction.run_all(commands)? {
        Review::Passed => transaction.into_decision(),
        Review::NeedsApproval { pending } => transaction.into_proposal(pending).into_decision(),
    })
}

/// What `commands` would do once any approval is given, and whether they need one. Never to be committed.
pub fn try_out(situation: Situation, commands: &[Command]) -> Result<(Decision, bool)> {
    let mut transaction = Transaction::new(situation);
    let needs_approval = transaction.run_all(commands)? != Review::Passed;
    Ok((transaction.into_decision(), needs_approval))
}

/// What would come of a proposal if someone with every right approved it. Errors and warnings are still those that
/// the caller may be told. Never to be committed.
pub fn try_approval(situation: Situation, proposal: u32) -> Result<Decision> {
    let approver = Caller::system();
    let commands = [Command::Approve(proposal)];
    let mut transaction = Transaction { caller: &approver, ..Transaction::new(situation) };
    transaction.run_all(&commands)?;
    Ok(transaction.into_decision())
}

/// A state in which `save` is live, and the reference that reads it. It is checked like any save, but for the
/// right to save and promote, and is never committed.
pub fn preview(situation: Situation, save: &Save) -> Result<(Decision, Reference)> {
    let mut transaction = Transaction::new(situation);
    let reference = transaction.stage(save)?;
    transaction.check_versions().map_err(|error| error.disclosed_to(situation.caller))?;
    Ok((transaction.into_decision(), reference))
}

/// A decision in the making. Each command sees the effect of those before it. Links and policies are checked once,
/// at the end, so that prompts that include each other can change together in any order.
struct Transaction<'a> {
    before: Situation<'a>,
    /// Whose rights count. It is the situation's caller, except in `try_approval`.
    caller: &'a Caller,
    state: State,
    events: Vec<Event>,
    blobs: Blobs,
    outcome: Outcome,
    /// The saves, each with its prompt and its version.
    saves: Vec<(&'a Save, PromptId, u32)>,
    /// The refusal for a right to promote that the caller lacks. It is dropped if the write becomes a proposal.
    missing_right: OnceCell<Error>,
    /// The proposal that is being approved.
    approving: Option<u32>,
}

impl<'a> Transaction<'a> {
    fn new(before: Situation<'a>) -> Self {
        let mut state = before.state.clone();
        state.begin_commit(before.now);
        Self {
            before,
            caller: before.caller,
            state,
            events: Vec::new(),
            blobs: Blobs::default(),
            outcome: Outcome::default(),
            saves: Vec::new(),
            missing_right: OnceCell::new(),
            approving: None,
        }
    }

    fn run_all(&mut self, commands: &'a [Command]) -> Result<Review> {
        let reviewed = commands.iter().try_for_each(|command| self.run(command)).and_then(|()| self.check_whole());
        reviewed.map_err(|error| error.disclosed_to(self.before.caller))
    }

    fn run(&mut self, command: &'a Command) -> Result<()> {
        match command {
            Command::Save(save) => self.save(save).map_err(|error| error.in_prompt(&save.name)),
            Command::Move { pointer, version } => self.move_label(pointer, *version),
            Command::Expect { pointer, version } => self.expect(pointer, *version),
            Command::Assume { assumption, since } => assumption.check(self.before.state, *since),
            Command::Rollback(pointer) => self.rollback(pointer),
            Command::Split { pointer, shares } => self.split(pointer, shares),
            Command::Withdraw { name, version } => self.withdraw(name, *version),
            Command::Approve(proposal) => self.approve(*proposal),
            Command::Reject(proposal) => self.reject(*proposal),
            Command::Erase(erase) => self.erase(erase),
            Command::Rename { prompt, to } => self.rename(prompt, to),
            Command::Archive(prompt) => self.set_archived(prompt, true),
            Command::Restore(prompt) => self.set_archived(prompt, false),
            Command::Describe { prompt, description, tags } => {
                self.describe(prompt, description.as_ref(), tags.as_ref())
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
            Command::SetProject { id, project } => self.set_project(id, project.as_ref()),
            Command::SetPolicy { id, policy } => self.set_policy(id, policy.as_ref()),
            Command::SetWebhook { id, webhook } => self.set_webhook(id, webhook.as_ref()),
            Command::SetProvider { id, provider } => self.set_provider(id, provider.as_ref()),
            Command::SetModel { id, model } => self.set_model(id, model.as_ref()),
            Command::SetCondensingModel(model) => self.set_condensing_model(model.as_ref()),
            Command::RecordRun { subject, run } => self.record_run(subject, run),
            Command::Evaluate { name, scope, version, evaluation } => self.evaluate(name, scope, *version, evaluation),
        }
    }

    /// The rules that judge a write by its effect, whichever commands brought that about.
    fn check_whole(&mut self) -> Result<Review> {
        self.check_not_erased()?;
        self.check_versions()?;
        let effect = Effect::new(self.before.state, &self.state, &self.events, self.reach());
        self.require_promote_on_changes(&effect)?;
        let stranded = self.check_links(&effect)?;
        let unknown_models = self.check_models_in_use()?;
        let review = self.review(&effect)?;
        self.outcome.warnings.extend(stranded.into_iter().chain(unknown_models));
        Ok(review)
    }

    /// Users' own links stop nobody's change. So they matter only to a policy, a proposal or a grant with few labels.
    fn reach(&self) -> Reach {
        let promotes_all = |about: About| {
            about.scope.is_some_and(|scope| self.caller.promotes_every_label(about.prompt.name(), scope))
        };
        let mut moved =
            self.events.iter().filter(|event| event.is_promotion()).filter_map(|event| self.state.about(event, NOW));
        match self.state.policies().is_empty() && self.approving.is_none() && moved.all(promotes_all) {
            true => Reach::Shared,
            false => Reach::Everyone,
        }
    }

    fn into_decision(self) -> Decision {
        let changed = !self.events.is_empty();
        let state = if changed { self.state } else { self.before.state.clone() };
        let outcome = Outcome { revision: state.revision(), changed, ..self.outcome };
        Decision { events: self.events, blobs: self.blobs, state, outcome }
    }

    fn emit(&mut self, event: Event) {
        self.state.apply(&event, &self.blobs);
        if let Event::LabelMoved { prompt, scope, label, from, to, split, .. } = &event {
            self.outcome.moved.push(MovedLabel {
                name: self.state.prompt(*prompt).name().clone(),
                scope: self.state.scope(*scope).cloned().unwrap_or_default(),
                label: label.clone(),
                from: *from,
                to: *to,
                split: split.as_ref().map(Split::shares),
            });
        }
        self.events.push(event);
    }

    fn store(&self) -> Staged<'_> {
        Staged { blobs: &self.blobs, stored: self.before.store }
    }

    fn scope_id(&mut self, scope: &Scope) -> ScopeId {
        self.state.scope_id(scope).unwrap_or_else(|| {
            let id = self.state.next_scope_id();
            let salt = hex::encode((self.before.entropy)());
            let text = self.blobs.put(format!("{scope}\n{salt}"));
            self.emit(Event::ScopeCreated { scope: id, text });
            id
        })
    }
}
