//! Random writes, aimed at what the registry holds so that most of them succeed. It knows no scenario.

use std::rc::Rc;

use fastrand::Rng;

use crate::access::{ADMIN, AGENT_WRITE, CREATE, DELETE, Grant, PROMOTE, Pattern, Policy, READ, Rule, UPDATE};
use crate::action::{Action, Link, Marker, Pointer, Record, SECTIONS, Text, Token};
use crate::snapshot::Line;
use crate::universe::{BASE, DEFAULT_LABEL, Label, Name, Scope, Universe, is_user, some_of};
use crate::world::World;

/// Two administrators with different subjects, so that each can approve what the other proposes.
const ADMINS: [Token; 2] = [1, 2];
const SUBJECTS: [&str; 3] = ["editor", "reviewer", "release-bot"];
const FIRST_RANDOM_TOKENS: usize = 4;

type Make = fn(&mut Generator, &World) -> Option<Action>;

/// The actions that can share a commit, with their weights.
const EDITS: [(u32, Make); 11] = [
    (22, Generator::save_base),
    (22, Generator::save_layer),
    (6, Generator::save_template),
    (9, Generator::move_label),
    (3, Generator::split),
    (10, Generator::rollback),
    (3, Generator::withdraw),
    (4, Generator::rename),
    (5, Generator::archive_or_restore),
    (3, Generator::set_default_label),
    (2, Generator::record),
];

/// The actions that every route sends alone.
const SOLOS: [(u32, Make); 5] = [
    (16, Generator::close_proposal),
    (14, Generator::evaluate),
    (4, Generator::set_policy),
    (1, Generator::change_tokens),
    (1, Generator::erase_user),
];

pub struct Generator {
    rng: Rng,
    universe: Rc<Universe>,
    /// Each seed scales the weights in its own way, so that some runs are mostly about a few kinds of action.
    edits: Vec<(u32, Make)>,
    solos: Vec<(u32, Make)>,
    /// The rules that most of this seed's policies have.
    rules: Vec<Rule>,
    markers: u32,
    tokens: usize,
}

impl Generator {
    pub fn new(mut rng: Rng, universe: Rc<Universe>) -> Self {
        let mut scale = |table: &[(u32, Make)]| -> Vec<(u32, Make)> {
            table.iter().map(|&(weight, make)| (weight * rng.choice([1, 2, 2, 4]).unwrap(), make)).collect()
        };
        let edits = scale(&EDITS);
        let solos = scale(&SOLOS);
        let rules = random_rules(&mut rng);
        Self { rng, universe, edits, solos, rules, markers: 0, tokens: 0 }
    }

    pub fn first_tokens(&mut self) -> Vec<Action> {
        let admin = |(token, subject)| Action::CreateToken { token, subject, grants: vec![Grant::admin()] };
        let mut actions: Vec<Action> = ADMINS.into_iter().zip(SUBJECTS).map(admin).collect();
        self.tokens = ADMINS.len();
        actions.extend((0..FIRST_RANDOM_TOKENS).map(|_| self.create_token()));
        actions
    }

    /// The tokens to try a write with, in turn. Weak ones come first, since only they can show a missing check.
    pub fn tokens(&mut self) -> Vec<Token> {
        let mut tokens: Vec<Token> = (0..2).map(|_| self.rng.usize(ADMINS.len() + 1..=self.tokens)).collect();
        tokens.extend(some_of(&mut self.rng, &ADMINS, 2..=2));
        tokens
    }

    /// A write that builds the registry up, before there are policies.
    pub fn opening(&mut self, world: &World) -> Vec<Action> {
        let openings: [(u32, Make); 3] = [(5, Self::save_base), (3, Self::save_layer), (1, Self::save_template)];
        vec![self.draw(&openings, world)]
    }

    pub fn first_policy(&mut self) -> Vec<Action> {
        vec![Action::SetPolicy { id: 0, policy: Some(self.policy()) }]
    }

    pub fn write(&mut self, world: &World) -> Vec<Action> {
        let edits = self.edits.clone();
        if self.chance(22) {
            let count = if self.chance(80) { 2 } else { 3 };
            // Most commits of several commands are pushes, which save several bases.
            let is_push = self.chance(50);
            return (0..count).map(|_| self.draw(if is_push { &edits[..1] } else { &edits }, world)).collect();
        }
        let all = [edits, self.solos.clone()].concat();
        vec![self.draw(&all, world)]
    }

    /// A write for a branch that is judged and then thrown away. What is tried like this can be tried again after each
    /// later write, which suits the actions that close a proposal or take something away.
    pub fn detour(&mut self, world: &World) -> Option<Vec<Action>> {
        let action = match self.rng.u8(..20) {
            0..9 => self.close_proposal(world),
            9..16 => self.rollback(world),
            16..18 => self.rename(world),
            18 => self.archive_or_restore(world),
            _ => self.withdraw(world),
        };
        action.map(|action| vec![action])
    }

    fn draw(&mut self, table: &[(u32, Make)], world: &World) -> Action {
        loop {
            let mut ticket = self.rng.u32(..table.iter().map(|(weight, _)| weight).sum::<u32>());
            for (weight, make) in table {
                if ticket < *weight {
                    match make(self, world) {
                        Some(action) => return action,
                        None => break,
                    }
                }
                ticket -= weight;
            }
        }
    }

    fn save_base(&mut self, world: &World) -> Option<Action> {
        let name = self.name();
        // Some names stay free for a while, so that renames and personal templates have somewhere to go.
        let is_new = !world.snapshot.lines.iter().any(|line| line.name == name && line.scope == BASE);
        let shared = world.snapshot.lines.iter().filter(|line| line.scope == BASE).count();
        if is_new && shared + 1 >= self.universe.names.len() && self.chance(75) {
            return None;
        }
        let mut text = self.text(world, name, 35);
        text.extends = if self.chance(12) { self.link(world, name) } else { None };
        text.is_closed = self.chance(4);
        Some(Action::Save { name, scope: BASE, labels: self.labels(), text })
    }

    fn save_layer(&mut self, world: &World) -> Option<Action> {
        let name = self.line(world, |line| line.scope == BASE && !line.is_archived)?.name;
        let scope = *self.rng.choice(&self.universe.layers)?;
        Some(Action::Save { name, scope, labels: self.labels(), text: self.text(world, name, 55) })
    }

    fn save_template(&mut self, world: &World) -> Option<Action> {
        let name = self.free_name(world)?;
        let scope = self.user()?;
        Some(Action::Save { name, scope, labels: self.labels(), text: self.text(world, name, 30) })
    }

    fn move_label(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |line| !line.is_archived)?;
        let version = if self.chance(15) { None } else { Some(self.version(line)?) };
        Some(Action::Move { pointer: self.pointer(line), version })
    }

    fn split(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |line| !line.is_archived && line.versions.len() > 1)?;
        let versions = some_of(&mut self.rng, &line.versions, 2..=2);
        let percent = 25 * self.rng.u8(1..=3);
        let shares = vec![(versions[0], percent), (versions[1], 100 - percent)];
        Some(Action::Split { pointer: self.pointer(line), shares })
    }

    fn rollback(&mut self, world: &World) -> Option<Action> {
        if self.chance(75) {
            // People mostly take back what has just been changed.
            let latest = &world.moved[world.moved.len().saturating_sub(3)..];
            return self.rng.choice(latest).copied().map(Action::Rollback);
        }
        let line = self.line(world, |line| !line.is_archived)?;
        Some(Action::Rollback(self.pointer(line)))
    }

    fn withdraw(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |line| line.scope == BASE && !line.is_archived)?;
        Some(Action::Withdraw { name: line.name, version: *self.rng.choice(&line.versions)? })
    }

    fn rename(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |line| line.scope == BASE || line.is_template)?;
        let to = self.free_name(world).unwrap_or_else(|| self.name());
        Some(Action::Rename { name: line.name, owner: owner(line), to })
    }

    fn archive_or_restore(&mut self, world: &World) -> Option<Action> {
        let archived = self.line(world, |line| line.is_archived && (line.scope == BASE || line.is_template));
        if let Some(line) = archived.filter(|_| self.chance(60)) {
            return Some(Action::Restore { name: line.name, owner: owner(line) });
        }
        let wants_template = self.chance(50);
        let line = self.line(world, |line| if wants_template { line.is_template } else { line.scope == BASE })?;
        Some(Action::Archive { name: line.name, owner: owner(line) })
    }

    fn set_default_label(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |line| line.scope == BASE && line.labels.len() > 1)?;
        Some(Action::SetDefaultLabel { name: line.name, label: self.rng.choice(&line.labels)?.0 })
    }

    fn record(&mut self, world: &World) -> Option<Action> {
        let line = self.line(world, |_| true)?;
        let pointer = self.pointer(line);
        let records = [
            Record::Expect(world.snapshot.position(pointer).first().copied()),
            Record::Describe,
            Record::AcceptFile,
            Record::RefuseFile,
            Record::ForgetFile,
            Record::Claim,
            Record::Run,
            Record::Project,
        ];
        Some(Action::Record(self.rng.choice(records)?, pointer))
    }

    fn close_proposal(&mut self, world: &World) -> Option<Action> {
        // Old proposals are mostly stale, so the newest ones are tried most.
        let age = self.rng.choice([0, 0, 0, 1, 1, 2, 3])?;
        let step = *world.proposals.keys().rev().take(age + 1).next_back()?;
        Some(if self.chance(8) { Action::Reject { step } } else { Action::Approve { step } })
    }

    fn evaluate(&mut self, world: &World) -> Option<Action> {
        if !self.rules.contains(&Rule::Evaluation) && self.chance(93) {
            return None;
        }
        let line = self.line(world, |line| !line.is_archived)?;
        let version = self.version(line)?;
        Some(Action::Evaluate { name: line.name, scope: line.scope, version, passed: self.chance(85) })
    }

    fn set_policy(&mut self, _: &World) -> Option<Action> {
        let policy = self.chance(70).then(|| self.policy());
        Some(Action::SetPolicy { id: self.rng.u8(..2), policy })
    }

    fn change_tokens(&mut self, _: &World) -> Option<Action> {
        if self.chance(70) {
            return Some(self.create_token());
        }
        Some(Action::RevokeToken(self.rng.usize(ADMINS.len() + 1..=self.tokens)))
    }

    fn erase_user(&mut self, _: &World) -> Option<Action> {
        self.user().filter(|_| self.chance(30)).map(Action::EraseUser)
    }

    fn policy(&mut self) -> Policy {
        let names = if self.chance(75) { vec![self.name()] } else { self.name_patterns() };
        let labels = if self.chance(25) { vec!["*"] } else { vec![self.label()] };
        let rules = if self.chance(75) { self.rules.clone() } else { random_rules(&mut self.rng) };
        Policy { names, labels, rules }
    }

    fn create_token(&mut self) -> Action {
        self.tokens += 1;
        let grants = (0..self.rng.usize(1..=2)).map(|_| self.grant()).collect();
        Action::CreateToken { token: self.tokens, subject: self.rng.choice(SUBJECTS).unwrap(), grants }
    }

    fn grant(&mut self) -> Grant {
        let odds = [(READ, 80), (CREATE, 70), (UPDATE, 70), (PROMOTE, 55), (DELETE, 50), (AGENT_WRITE, 30), (ADMIN, 6)];
        let mut permissions: Vec<_> = odds.into_iter().filter(|it| self.chance(it.1)).map(|it| it.0).collect();
        if permissions.is_empty() {
            permissions.push(CREATE);
        }
        let names = if self.chance(60) { vec!["**"] } else { self.name_patterns() };
        let labels = self.chance(50).then(|| vec![self.label()]);
        let scopes = match self.rng.u8(..10) {
            0..5 => Some(vec!["**"]),
            5..7 => None,
            _ => {
                let patterns = [&[BASE, "project:shop/**", "user:*"][..], &self.universe.layers].concat();
                Some(some_of(&mut self.rng, &patterns, 1..=3))
            }
        };
        Grant { permissions, names, labels, scopes }
    }

    fn name_patterns(&mut self) -> Vec<Pattern> {
        let patterns = [&["**", "team/**", "shared/*", "agents/**"][..], &self.universe.names].concat();
        some_of(&mut self.rng, &patterns, 1..=2)
    }

    fn text(&mut self, world: &World, name: Name, include_percent: u32) -> Text {
        self.markers += 1;
        Text {
            marker: Marker(self.markers),
            section: self.rng.choice(SECTIONS).unwrap(),
            include: if self.chance(include_percent) { self.link(world, name) } else { None },
            extends: None,
            is_closed: false,
        }
    }

    fn link(&mut self, world: &World, from: Name) -> Option<Link> {
        let line = self.line(world, |line| line.scope == BASE && line.name != from && !line.is_archived)?;
        Some(match self.rng.u8(..10) {
            0..3 => Link::Bare(line.name),
            3..8 => Link::Labelled(line.name, self.rng.choice(&line.labels)?.0),
            _ => Link::Pinned(line.name, self.version(line)?),
        })
    }

    /// The labels of a save. With none it is a draft, which is the only way in under `evaluation`.
    fn labels(&mut self) -> Vec<Label> {
        let draft_percent = if self.rules.contains(&Rule::Evaluation) { 25 } else { 10 };
        if self.chance(draft_percent) {
            return Vec::new();
        }
        let mut labels = vec![self.label()];
        labels.extend(self.chance(25).then(|| self.label()));
        labels.dedup();
        labels
    }

    fn line<'w>(&mut self, world: &'w World, is_fit: impl Fn(&Line) -> bool) -> Option<&'w Line> {
        let lines: Vec<&Line> = world.snapshot.lines.iter().filter(|line| is_fit(line)).collect();
        self.rng.choice(lines)
    }

    fn version(&mut self, line: &Line) -> Option<Marker> {
        if self.chance(50) { line.versions.last().copied() } else { self.rng.choice(&line.versions).copied() }
    }

    fn pointer(&mut self, line: &Line) -> Pointer {
        Pointer { name: line.name, scope: line.scope, label: self.label() }
    }

    /// A name that no shared prompt has.
    fn free_name(&mut self, world: &World) -> Option<Name> {
        let is_shared = |name: Name| world.snapshot.lines.iter().any(|line| line.name == name && line.scope == BASE);
        let names: Vec<Name> = self.universe.names.iter().copied().filter(|name| !is_shared(name)).collect();
        self.rng.choice(names)
    }

    fn name(&mut self) -> Name {
        self.rng.choice(&self.universe.names).unwrap()
    }

    fn label(&mut self) -> Label {
        if self.chance(40) { DEFAULT_LABEL } else { self.rng.choice(&self.universe.labels).unwrap() }
    }

    fn user(&mut self) -> Option<Scope> {
        let users: Vec<Scope> = self.universe.layers.iter().copied().filter(|scope| is_user(scope)).collect();
        self.rng.choice(users)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }
}

fn owner(line: &Line) -> Option<Scope> {
    line.is_template.then_some(line.scope)
}

fn random_rules(rng: &mut Rng) -> Vec<Rule> {
    match rng.u8(..10) {
        0..5 => vec![Rule::Approval],
        5..7 => vec![Rule::Locked],
        7..9 => vec![Rule::Evaluation],
        _ => some_of(rng, &[Rule::Approval, Rule::Evaluation, Rule::Locked], 2..=3),
    }
}
