//! Judges each commit by what it changed for readers.
//!
//! The oracle keeps its own record of tokens, policies, evaluations and approvals, from the steps that succeeded. It
//! never objects to a refusal or a proposal, so promptd may always be stricter than the rules ask.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::access::{ADMIN, AGENT_WRITE, Grant, PROMOTE, Policy, Rule};
use crate::action::{Action, Marker, Pointer, SYSTEM, Step, Token};
use crate::snapshot::{Answer, Change, Part, Read, Reference, Selector, Served, Snapshot};
use crate::universe::{AGENT_NAME, BASE, BUCKETS, Label, Name, Scope, Universe, is_user};
use crate::violation::{Audience, Kind, Signature, Violation};

#[derive(Clone)]
pub struct Oracle {
    tokens: BTreeMap<Token, Rc<Holder>>,
    policies: BTreeMap<u8, Rc<Policy>>,
    passed: BTreeSet<Marker>,
    /// Each version of a base or template, with each label that it was ever served under.
    held: BTreeSet<(Marker, Label)>,
    templates: BTreeSet<Marker>,
    approvals: Vec<Approval>,
}

struct Holder {
    subject: &'static str,
    grants: Vec<Grant>,
}

/// An approval that may yet be undone.
#[derive(Clone)]
struct Approval {
    /// The labels that it moved and that have not moved since, under their present names.
    pointers: Vec<Pointer>,
    before: Rc<Snapshot>,
    /// The renames since, oldest first.
    renames: Vec<(Name, Name)>,
}

/// A commit, as the oracle is shown it.
pub struct Commit<'a> {
    pub step: &'a Step,
    /// What took effect: the step's actions, those of the proposal that it approves, or none if it became a proposal.
    pub applied: &'a [Action],
    pub review: Option<Review>,
    pub before: &'a Rc<Snapshot>,
    pub after: &'a Snapshot,
}

pub struct Review {
    pub proposer: &'static str,
    /// What an approval would have served at once, unless it would have been refused then.
    pub served: Option<Snapshot>,
}

pub struct Verdict {
    /// At most one of each kind.
    pub violations: Vec<Violation>,
    pub changed_text: bool,
    pub is_free_undo: bool,
}

impl Oracle {
    pub fn new() -> Self {
        let system = Holder { subject: "system", grants: vec![Grant::admin()] };
        Self {
            tokens: BTreeMap::from([(SYSTEM, Rc::new(system))]),
            policies: BTreeMap::new(),
            passed: BTreeSet::new(),
            held: BTreeSet::new(),
            templates: BTreeSet::new(),
            approvals: Vec::new(),
        }
    }

    pub fn subject(&self, token: Token) -> &'static str {
        self.tokens[&token].subject
    }

    pub fn judge(&mut self, commit: &Commit, universe: &Universe) -> Verdict {
        let changes = commit.before.changes(commit.after, universe);
        let moves = Moves::of(commit);
        let trial = Trial { oracle: self, commit, moves: &moves };
        let mut violations: Vec<Violation> = Vec::new();
        for change in &changes {
            for kind in trial.faults(change) {
                if violations.iter().all(|known| known.signature.kind != kind) {
                    violations.push(trial.describe(kind, change));
                }
            }
        }
        let verdict = Verdict {
            violations,
            changed_text: changes.iter().any(changes_text),
            is_free_undo: changes.iter().any(|change| trial.is_free_undo(change)),
        };
        self.remember_versions(&changes);
        self.remember_moves(commit, &moves);
        self.remember_settings(commit.step);
        verdict
    }

    fn remember_versions(&mut self, changes: &[Change]) {
        for served in changes.iter().filter_map(|change| change.after.served()) {
            self.held.extend(served.top.label.map(|label| (served.top.marker, label)));
            self.templates.extend(served.is_template().then_some(served.top.marker));
        }
    }

    fn remember_moves(&mut self, commit: &Commit, moves: &Moves) {
        // With a rename in the commit, a label can seem to have moved because its name did.
        if moves.renames.is_empty() {
            for approval in &mut self.approvals {
                approval.pointers.retain(|pointer| !moves.pointers.contains(pointer));
            }
        }
        if commit.review.is_some() {
            let before = commit.before.clone();
            self.approvals.push(Approval { pointers: moves.pointers.clone(), before, renames: Vec::new() });
        }
        for approval in &mut self.approvals {
            for &(from, to) in &moves.renames {
                let renamed = approval.pointers.iter().filter(|pointer| pointer.name == from);
                let renamed: Vec<Pointer> = renamed.map(|pointer| Pointer { name: to, ..*pointer }).collect();
                approval.pointers.extend(renamed);
                approval.renames.push((from, to));
            }
        }
        self.approvals.retain(|approval| !approval.pointers.is_empty());
    }

    fn remember_settings(&mut self, step: &Step) {
        for action in &step.actions {
            match *action {
                Action::Evaluate { version, passed: true, .. } => {
                    self.passed.insert(version);
                }
                Action::Evaluate { version, passed: false, .. } => {
                    self.passed.remove(&version);
                }
                Action::SetPolicy { id, ref policy } => {
                    self.policies.remove(&id);
                    self.policies.extend(policy.clone().map(|policy| (id, Rc::new(policy))));
                }
                Action::CreateToken { token, subject, ref grants } => {
                    self.tokens.insert(token, Rc::new(Holder { subject, grants: grants.clone() }));
                }
                Action::RevokeToken(token) => {
                    self.tokens.insert(token, Rc::new(Holder { subject: self.subject(token), grants: Vec::new() }));
                }
                _ => {}
            }
        }
    }
}

/// What a commit moved.
#[derive(Default)]
struct Moves {
    pointers: Vec<Pointer>,
    /// The prompts that it acted on as a whole, each at the base or at its owner's scope.
    prompts: Vec<(Name, Scope)>,
    renames: Vec<(Name, Name)>,
}

impl Moves {
    fn of(commit: &Commit) -> Self {
        let mut moves = Self::default();
        for action in commit.applied {
            moves.pointers.extend(action.pointers());
            match *action {
                Action::Withdraw { name, .. } | Action::SetDefaultLabel { name, .. } => {
                    moves.prompts.push((name, BASE));
                }
                Action::Archive { name, owner } | Action::Restore { name, owner } => {
                    moves.prompts.push((name, owner.unwrap_or(BASE)));
                }
                Action::Rename { name, owner, to } => {
                    moves.prompts.extend([name, to].map(|name| (name, owner.unwrap_or(BASE))));
                    moves.renames.push((name, to));
                }
                _ => {}
            }
        }
        let is_renamed = |name| moves.renames.iter().any(|&(from, to)| from == name || to == name);
        moves.pointers.retain(|it| is_renamed(it.name) || commit.before.position(*it) != commit.after.position(*it));
        moves
    }

    fn lines(&self) -> impl Iterator<Item = (Name, Scope)> {
        self.pointers.iter().map(|pointer| (pointer.name, pointer.scope)).chain(self.prompts.iter().copied())
    }
}

/// The checks of one commit. Each looks at one changed render.
struct Trial<'a> {
    oracle: &'a Oracle,
    commit: &'a Commit<'a>,
    moves: &'a Moves,
}

impl Trial<'_> {
    fn faults(&self, change: &Change) -> Vec<Kind> {
        if self.only_user().is_some_and(|user| change.reader.user != Some(user)) {
            return vec![Kind::OtherReaderAffected];
        }
        // Erasing a user is a legal duty, so no policy stands in its way.
        if self.applies(|action| matches!(action, Action::EraseUser(_))) {
            return Vec::from_iter((!self.grants().any(|grant| grant.has(ADMIN))).then_some(Kind::MissingRight));
        }
        if self.moves.lines().next().is_none() {
            return vec![Kind::ChangedWithoutMove];
        }
        if let Some(fault) = self.check_templates(change) {
            return vec![fault];
        }
        let checks = [
            Self::check_rights,
            Self::check_lock,
            Self::check_approval,
            Self::check_approver,
            Self::check_evaluation,
            Self::check_pinned_rights,
            Self::check_pinned_policies,
        ];
        checks.iter().filter_map(|check| check(self, change)).collect()
    }

    fn check_templates(&self, change: &Change) -> Option<Kind> {
        if let Some(before) = change.before.served().filter(|before| before.is_template()) {
            let is_moved = self.moves.lines().any(|line| line == (before.top.name, before.top.scope));
            if *change.after == Answer::Missing && !is_moved {
                return Some(Kind::TemplateLost);
            }
        }
        let after = change.after.served()?;
        let is_template = |part: &Part| self.oracle.templates.contains(&part.marker);
        let is_new = |part: &Part| change.before.served().is_none_or(|before| !before.layers.contains(part));
        after.layers.iter().any(|layer| is_template(layer) && is_new(layer)).then_some(Kind::TemplateActsAsLayer)
    }

    fn check_rights(&self, change: &Change) -> Option<Kind> {
        let Reference { name, selector } = change.read.reference;
        let mut labels: Vec<Option<Label>> = self.labels(change).into_iter().map(Some).collect();
        if matches!(selector, Selector::Number(_)) {
            labels.push(None);
        }
        let sets_label = *change.after != Answer::Missing;
        let may_move = |scope, label| {
            self.holds(PROMOTE, name, scope, label)
                || name == AGENT_NAME && sets_label && self.holds(AGENT_WRITE, name, scope, label)
        };
        for scopes in self.causes(change) {
            if scopes.is_empty() {
                return Some(Kind::ChangedWithoutMove);
            }
            if !labels.iter().all(|label| scopes.iter().any(|scope| may_move(scope, *label))) {
                return Some(Kind::MissingRight);
            }
        }
        None
    }

    /// For each way in which the prompt's own versions differ, the moved scopes that could be the cause. There is none
    /// if only what it includes or extends has changed, since that takes no grant on this prompt.
    fn causes(&self, change: &Change) -> Vec<Vec<Scope>> {
        let Reference { name, selector } = change.read.reference;
        let moved = self.moves.lines().filter(|line| line.0 == name && change.reader.gets_layers_at(line.1));
        let moved: Vec<Scope> = moved.map(|(_, scope)| scope).collect();
        let (Some(before), Some(after)) = (change.before.served(), change.after.served()) else {
            let is_own_doing = if [change.before, change.after].contains(&&Answer::Missing) {
                // A number that comes or goes is judged by the labels that its version has held.
                !matches!(selector, Selector::Number(_))
            } else {
                let is_linked = change.before.served().or(change.after.served()).is_some_and(links_to_itself);
                matches!(selector, Selector::Label(_)) && !is_linked && self.moves.lines().all(|line| line.0 == name)
            };
            return if is_own_doing { vec![moved] } else { Vec::new() };
        };
        if before.top.scope != after.top.scope {
            return vec![moved];
        }
        let mut differing = Vec::from_iter((before.top.marker != after.top.marker).then_some(after.top.scope));
        // A prompt that extends itself has two sets of layers, which cannot be told apart here.
        if !links_to_itself(before) && !links_to_itself(after) {
            for (one, other) in [(before, after), (after, before)] {
                let is_gone = |layer: &&Part| other.layers.iter().all(|it| it.marker != layer.marker);
                differing.extend(one.layers.iter().filter(is_gone).map(|layer| layer.scope));
            }
        }
        let is_whole = self.moves.prompts.iter().any(|prompt| prompt.0 == name);
        let cause = |scope| if is_whole || !moved.contains(&scope) { moved.clone() } else { vec![scope] };
        differing.into_iter().map(cause).collect()
    }

    fn check_lock(&self, change: &Change) -> Option<Kind> {
        let label = change.before.served()?.top.label?;
        let is_locked = self.labels(change).contains(&label) && self.guards(Rule::Locked, change, label);
        (is_locked && changes_text(change) && !self.gives_way(change)).then_some(Kind::LockBypassed)
    }

    fn check_approval(&self, change: &Change) -> Option<Kind> {
        if !changes_text(change) || self.labels(change).is_empty() {
            return None;
        }
        let is_guarded = self.is_guarded(Rule::Approval, change);
        let Some(review) = &self.commit.review else {
            let kind = if self.undone().next().is_some() { Kind::UnsafeUndo } else { Kind::ApprovalBypassed };
            return (is_guarded && !self.is_restored(change)).then_some(kind);
        };
        // A template that comes out from under a shared prompt is its owner's text, and no part of the proposal.
        let uncovers_template = change.before.is_shared() && change.after.is_template();
        let is_reviewed = review.served.as_ref()?.answer(change.read).text() == change.after.text();
        let kind = if is_guarded { Kind::UnreviewedText } else { Kind::StaleApproval };
        (!is_reviewed && !uncovers_template).then_some(kind)
    }

    fn check_approver(&self, _: &Change) -> Option<Kind> {
        let proposer = self.commit.review.as_ref()?.proposer;
        (proposer == self.oracle.subject(self.commit.step.token)).then_some(Kind::SelfApproval)
    }

    fn check_evaluation(&self, change: &Change) -> Option<Kind> {
        if !self.is_guarded(Rule::Evaluation, change) || self.is_restored(change) {
            return None;
        }
        let Some(after) = change.after.served() else {
            let name = change.read.reference.name;
            let removes_other = |action: &Action| match *action {
                Action::Rename { name: gone, .. } | Action::Archive { name: gone, .. } => gone != name,
                _ => false,
            };
            let breaks = *change.after == Answer::Broken && self.commit.applied.iter().all(removes_other);
            return (breaks && self.commit.review.is_none() && !self.gives_way(change))
                .then_some(Kind::EvaluationBypassed);
        };
        // A version that only gains keys in a split is not newly served.
        let was_served = |part: &Part| {
            let earlier = self.commit.before.for_any_key(change.read).iter().filter_map(Answer::served);
            earlier.flat_map(|served| &served.parts).any(|it| it.marker == part.marker)
        };
        let is_moved = |part: &Part| {
            let pointer = part.label.map(|label| Pointer { name: part.name, scope: part.scope, label });
            let is_new_there = |pointer| {
                self.moves.pointers.contains(&pointer) && !self.commit.before.position(pointer).contains(&part.marker)
            };
            pointer.is_some_and(is_new_there)
                || *part == after.top && self.moves.prompts.contains(&(part.name, part.scope))
        };
        let is_untested = |part: &Part| {
            !self.oracle.passed.contains(&part.marker) && after.text.contains(&format!("{:?}", part.marker))
        };
        let is_guarded = self.guards(Rule::Evaluation, change, after.top.label?);
        let slips_through = after.parts.iter().any(|part| is_moved(part) && is_untested(part) && !was_served(part));
        (is_guarded && slips_through).then_some(Kind::EvaluationBypassed)
    }

    fn check_pinned_rights(&self, change: &Change) -> Option<Kind> {
        let may_promote = |top: Part| self.held(top).all(|label| self.holds(PROMOTE, top.name, top.scope, Some(label)));
        let may_promote_all = self.vanished(change).into_iter().chain(self.returned(change)).all(may_promote);
        // A withdrawal also breaks each released version that pins the withdrawn one, be that only a draft.
        let breaks_pin = *change.after == Answer::Broken
            && self.commit.applied.iter().all(|action| matches!(action, Action::Withdraw { .. }));
        let is_promoter = self.grants().any(|grant| grant.has(PROMOTE));
        (!may_promote_all || breaks_pin && !is_promoter).then_some(Kind::PinnedWithoutRight)
    }

    fn check_pinned_policies(&self, change: &Change) -> Option<Kind> {
        let is_under = |rule, top: Part| self.held(top).any(|label| self.guards(rule, change, label));
        let is_locked = self.vanished(change).is_some_and(|top| is_under(Rule::Locked, top));
        let mut tops = self.vanished(change).into_iter().chain(self.returned(change));
        let lacks_approval = self.commit.review.is_none() && tops.any(|top| is_under(Rule::Approval, top));
        (is_locked || lacks_approval).then_some(Kind::PinnedAgainstPolicy)
    }

    /// Whether a shared prompt takes the place of a personal template. No policy on the template may block that.
    fn gives_way(&self, change: &Change) -> bool {
        let is_base_moved = self.moves.lines().any(|line| line == (change.read.reference.name, BASE));
        let is_taken = change.after.is_shared() || *change.after == Answer::Broken && is_base_moved;
        change.before.is_template() && is_taken
    }

    /// The version that a number no longer names.
    fn vanished(&self, change: &Change) -> Option<Part> {
        let before = change.before.served().filter(|before| before.top.label.is_none())?;
        let is_gone = match change.after {
            Answer::Served(after) => after.top.marker != before.top.marker && !self.gives_way(change),
            Answer::Missing => true,
            Answer::Broken => false,
        };
        is_gone.then_some(before.top)
    }

    /// The version that a number names anew, because its prompt was restored or renamed.
    fn returned(&self, change: &Change) -> Option<Part> {
        let top = change.after.served()?.top;
        let is_whole = self.moves.prompts.contains(&(top.name, top.scope));
        (top.label.is_none() && *change.before == Answer::Missing && is_whole).then_some(top)
    }

    fn held(&self, version: Part) -> impl Iterator<Item = Label> {
        self.oracle.held.iter().filter(move |(marker, _)| *marker == version.marker).map(|(_, label)| *label)
    }

    /// The labels whose grants and policies a render falls under. A bare name follows a label, and so is judged
    /// through that label, unless the commit makes it follow another.
    fn labels(&self, change: &Change) -> Vec<Label> {
        let Reference { name, selector } = change.read.reference;
        let sets_default = |action: &Action| matches!(action, Action::SetDefaultLabel { name: it, .. } if *it == name);
        match selector {
            Selector::Label(label) => vec![label],
            Selector::Bare if self.applies(sets_default) => {
                let shared = [change.before, change.after].into_iter().filter(|answer| answer.is_shared());
                shared.filter_map(|answer| answer.served()?.top.label).collect()
            }
            Selector::Bare | Selector::Number(_) => Vec::new(),
        }
    }

    fn is_free_undo(&self, change: &Change) -> bool {
        changes_text(change) && self.is_guarded(Rule::Approval, change) && self.is_restored(change)
    }

    /// The approvals of which this commit moves a label again, with no approval of its own.
    fn undone(&self) -> impl Iterator<Item = &Approval> {
        let is_moved = |approval: &&Approval| approval.pointers.iter().any(|it| self.moves.pointers.contains(it));
        self.oracle.approvals.iter().filter(is_moved).filter(|_| self.commit.review.is_none())
    }

    /// Whether a render returns to what it gave just before an approval that this commit undoes.
    fn is_restored(&self, change: &Change) -> bool {
        let Reference { name, selector } = change.read.reference;
        self.undone().any(|approval| {
            let renames = approval.renames.iter().rev();
            let old_name = renames.fold(name, |name, &(from, to)| if name == to { from } else { name });
            [name, old_name].into_iter().any(|name| {
                let read = Read { reference: Reference { name, selector }, ..change.read };
                approval.before.answer(read).text() == change.after.text()
            })
        })
    }

    /// The user to whose scope the whole commit keeps, if it does.
    fn only_user(&self) -> Option<Scope> {
        let scope = |action: &Action| match *action {
            Action::Save { scope, .. } | Action::EraseUser(scope) => Some(scope),
            Action::Move { pointer, .. } | Action::Split { pointer, .. } | Action::Rollback(pointer) => {
                Some(pointer.scope)
            }
            Action::Rename { owner, .. } | Action::Archive { owner, .. } | Action::Restore { owner, .. } => owner,
            _ => None,
        };
        let first = scope(self.commit.applied.first()?).filter(|scope| is_user(scope))?;
        self.commit.applied.iter().all(|action| scope(action) == Some(first)).then_some(first)
    }

    fn applies(&self, is_wanted: impl Fn(&Action) -> bool) -> bool {
        self.commit.applied.iter().any(is_wanted)
    }

    fn grants(&self) -> impl Iterator<Item = &Grant> {
        self.oracle.tokens[&self.commit.step.token].grants.iter()
    }

    fn holds(&self, permission: &str, name: Name, scope: Scope, label: Option<Label>) -> bool {
        self.grants().any(|grant| grant.allows(permission, name, scope, label))
    }

    fn guards(&self, rule: Rule, change: &Change, label: Label) -> bool {
        self.oracle.policies.values().any(|policy| policy.guards(rule, change.read.reference.name, label))
    }

    fn is_guarded(&self, rule: Rule, change: &Change) -> bool {
        self.labels(change).into_iter().any(|label| self.guards(rule, change, label))
    }

    fn describe(&self, kind: Kind, change: &Change) -> Violation {
        let Change { read, reader, before, after } = change;
        let audience = match (reader.project, reader.user) {
            _ if before.is_template() || after.is_template() => Audience::TemplateOwner,
            (None, None) => Audience::Anyone,
            (Some(_), None) => Audience::Project,
            (None, Some(_)) => Audience::User,
            (Some(_), Some(_)) => Audience::UserInProject,
        };
        let is_direct = self.moves.lines().any(|(name, _)| name == read.reference.name);
        let key = BUCKETS[read.bucket].map_or("no key".into(), |bucket| format!("bucket {bucket}"));
        let mut detail = format!("{} for {reader} with {key} went from {before} to {after}", read.reference);
        if let Some(reviewed) = self.commit.review.as_ref().and_then(|review| review.served.as_ref()) {
            detail += &format!("; the reviewer saw {}", reviewed.answer(*read));
        }
        for approval in self.undone() {
            detail += &format!("; before the approval it gave {}", approval.before.answer(*read));
        }
        Violation { signature: Signature { kind, audience, is_direct }, detail }
    }
}

fn changes_text(change: &Change) -> bool {
    change.before.text() != change.after.text()
}

/// Whether a prompt includes or extends another of its own versions. What comes through such a link takes no grant.
fn links_to_itself(served: &Served) -> bool {
    served.parts.iter().filter(|part| part.name == served.top.name && part.scope == BASE).count() > 1
}
