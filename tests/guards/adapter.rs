//! The only file that knows promptd's API: it turns actions into commands, and renders references.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use promptd::decide::erasure::Erase;
use promptd::decide::{self, Checked, Command, PromptAddress, RunSubject, Save, Situation, decide};
use promptd::model::{
    self, Blobs, Caller, Content, Context, Digest, ErrorKind, Evaluation, RunRecord, Scopes, Share, SourceFile, Time,
    Verdict,
};
use promptd::render::{Input, Pick, Plan, Program, Selection, View, analyse};
use promptd::state::{self, NOW, State};
use serde_json::{Value, json};

use crate::access::{Grant, Policy};
use crate::action::{Action, Link, Marker, Pointer, Record, SECTIONS, SYSTEM, Step, Text, Token};
use crate::snapshot::{Answer, Line, Part, Reference, Served};
use crate::universe::{BASE, BUCKETS, Name, Scope, TOOL, Universe};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Committed,
    Unchanged,
    /// It opened a proposal.
    Proposed,
    /// It repeated an open proposal, and may have saved drafts.
    ProposedAgain,
    /// The token may not do this, or is no longer valid.
    Forbidden,
    Locked,
    Stale,
    EvaluationNeeded,
    Refused(String),
}

/// A registry in memory. A clone is a branch of its history.
#[derive(Clone)]
pub struct Registry {
    state: State,
    /// The number of the proposal that each step opened.
    proposals: BTreeMap<usize, u32>,
    shared: Rc<Shared>,
}

/// What goes by content, and so is the same in every branch.
struct Shared {
    universe: Rc<Universe>,
    reader_scopes: Vec<Vec<model::Scope>>,
    blobs: RefCell<Blobs>,
    markers: RefCell<BTreeMap<Digest, Marker>>,
    rendered: RefCell<BTreeMap<Vec<u8>, Answer>>,
}

impl Registry {
    pub fn new(universe: Rc<Universe>) -> Self {
        let mut reader_scopes = Vec::new();
        for reader in &universe.readers {
            let mut scopes = Scopes::default();
            reader.project.into_iter().chain(reader.user).for_each(|scope| scopes.add(&parse(scope)));
            reader_scopes.push(scopes.named().unwrap());
        }
        let shared = Shared {
            universe,
            reader_scopes,
            blobs: RefCell::default(),
            markers: RefCell::default(),
            rendered: RefCell::default(),
        };
        Self { state: State::default(), proposals: BTreeMap::new(), shared: Rc::new(shared) }
    }

    pub fn write(&mut self, step: &Step) -> Outcome {
        let commands: Option<Vec<Command>> = step.actions.iter().map(|action| self.command(action)).collect();
        let Some(commands) = commands else { return Outcome::Refused("names something that does not exist".into()) };
        let Some(caller) = self.caller(step.token) else { return Outcome::Forbidden };
        let mut blobs = self.shared.blobs.borrow_mut();
        let now = Time(self.state.revision() as i64);
        let situation = Situation { state: &self.state, store: &*blobs, caller: &caller, now, entropy: &|| [7; 16] };
        let decision = match decide(situation, &commands) {
            Ok(decision) => decision,
            Err(error) => return refusal(&error),
        };
        blobs.extend(&decision.blobs);
        self.state = decision.state;
        match decision.outcome.proposal {
            Some(number) if self.proposals.values().any(|known| *known == number) => Outcome::ProposedAgain,
            Some(number) => {
                self.proposals.insert(step.id, number);
                Outcome::Proposed
            }
            None if decision.outcome.changed => Outcome::Committed,
            None => Outcome::Unchanged,
        }
    }

    /// Approves as a subject that never proposes, to learn what a reviewer would be agreeing to.
    pub fn approve_as_reviewer(&mut self, step: usize) -> Outcome {
        self.write(&Step { id: step, token: SYSTEM, actions: vec![Action::Approve { step }] })
    }

    /// The answer for each reader: one for each of `BUCKETS`, or a single one where the key cannot matter.
    pub fn render(&self, reference: Reference) -> Vec<Vec<Answer>> {
        let reference: model::Reference = parse(&reference.to_string());
        let for_reader = |scopes: &Vec<model::Scope>| {
            let view = View { state: &self.state, at: NOW, scopes };
            match view.select(&reference) {
                Ok(selection) if !selection.is_split() => vec![self.fill(&selection)],
                Err(error) if error.kind == ErrorKind::NotFound => vec![Answer::Missing],
                _ => {
                    let selections = BUCKETS.iter().map(|bucket| view.select_for(&reference, *bucket));
                    selections.map(|selected| selected.map_or(Answer::Broken, |it| self.fill(&it))).collect()
                }
            }
        };
        self.shared.reader_scopes.iter().map(for_reader).collect()
    }

    pub fn lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for prompt in self.state.prompts() {
            for line in prompt.lines().filter(|line| !line.versions.is_empty()) {
                let versions = || line.versions.iter().filter(|version| version.withdrawn.is_none());
                let position = |label: &model::Label| {
                    let position = line.position(label, NOW).unwrap();
                    let numbers = BUCKETS.iter().filter_map(|bucket| position.version_for(*bucket));
                    numbers.map(|number| self.marker(line.version(number).unwrap())).collect()
                };
                let labels = line.labels_at(NOW).map(|(label, _)| (self.label(label), position(label)));
                lines.push(Line {
                    name: self.name(prompt.name()),
                    scope: self.scope(&line.scope),
                    is_template: prompt.owner.is_some(),
                    is_archived: prompt.header.now().archived,
                    versions: versions().map(|version| self.marker(version)).collect(),
                    released_numbers: versions().filter(|it| it.released.is_some()).map(|it| it.number).collect(),
                    labels: labels.collect(),
                });
            }
        }
        // The state holds users' lines in a hash map, and a seed must give the same run every time.
        lines.sort_by_key(|line| (line.name, line.scope, line.is_template));
        lines
    }

    fn fill(&self, selection: &Selection) -> Answer {
        if selection.root().own().version.released.is_none() {
            return Answer::Missing;
        }
        // The selection's key names content only, and an answer also tells which labels led to it.
        let mut key = selection.key();
        for pick in selection.picks() {
            key.extend_from_slice(pick.label.map_or(&[][..], |label| label.as_bytes()));
            key.push(0);
        }
        let mut rendered = self.shared.rendered.borrow_mut();
        let render = || self.served(selection).map_or(Answer::Broken, |served| Answer::Served(Rc::new(served)));
        rendered.entry(key).or_insert_with(render).clone()
    }

    fn served(&self, selection: &Selection) -> model::Result<Served> {
        let plan = Plan::new(selection, Context::Chat, &*self.shared.blobs.borrow())?;
        let tools: Vec<&str> = plan.tools.iter().filter_map(|tool| tool["description"].as_str()).collect();
        let tools = tools.join(" ");
        let output = Program::compile(Arc::new(plan))?.render(&Input::default(), None)?;
        let root = selection.root();
        let own_layers = root.layers.iter().filter(|layer| layer.name == root.own().name);
        Ok(Served {
            text: format!("{} | {tools}", output.system.replace("\n\n", " ")),
            top: self.part(root.own()),
            layers: own_layers.map(|pick| self.part(pick)).collect(),
            parts: selection.picks().map(|pick| self.part(pick)).collect(),
        })
    }

    fn part(&self, pick: &Pick) -> Part {
        Part {
            name: self.name(pick.name),
            scope: self.scope(pick.scope),
            label: pick.label.map(|label| self.label(label)),
            marker: self.marker(pick.version),
        }
    }

    fn marker(&self, version: &state::Version) -> Marker {
        self.shared.markers.borrow()[&version.id]
    }

    fn name(&self, name: &str) -> Name {
        find(&self.shared.universe.names, name).unwrap()
    }

    fn label(&self, label: &str) -> &'static str {
        find(&self.shared.universe.labels, label).unwrap()
    }

    fn scope(&self, scope: &str) -> Scope {
        find(&self.shared.universe.layers, scope).unwrap_or(BASE)
    }

    fn caller(&self, token: Token) -> Option<Arc<Caller>> {
        if token == SYSTEM {
            return Some(Arc::new(Caller::system()));
        }
        Some(self.state.token_by_secret(&secret(token))?.caller.clone())
    }

    fn number(&self, name: Name, scope: Scope, marker: Marker) -> Option<u32> {
        let line = self.state.find_line(name, &parse(scope), NOW)?;
        line.versions.iter().find(|version| self.marker(version) == marker).map(|version| version.number)
    }

    /// `None` if the action names a version, proposal or token that this history lacks.
    fn command(&self, action: &Action) -> Option<Command> {
        Some(match *action {
            Action::Save { name, scope, ref labels, ref text } => {
                let checked = check(self.content(scope, text)?);
                self.shared.markers.borrow_mut().insert(checked.packed.id(), text.marker);
                let labels = labels.iter().map(|label| parse(label)).collect();
                Save { labels, ..Save::new(parse(name), parse(scope), checked) }.into()
            }
            Action::Move { pointer, version } => {
                Command::Move { pointer: convert(pointer), version: self.target(pointer, version)? }
            }
            Action::Split { pointer, ref shares } => {
                let share = |&(marker, percent)| {
                    Some(Share { version: self.number(pointer.name, pointer.scope, marker)?, percent })
                };
                Command::Split { pointer: convert(pointer), shares: shares.iter().map(share).collect::<Option<_>>()? }
            }
            Action::Rollback(pointer) => Command::Rollback(convert(pointer)),
            Action::Withdraw { name, version } => {
                Command::Withdraw { name: parse(name), version: self.number(name, BASE, version)? }
            }
            Action::Rename { name, owner, to } => Command::Rename { prompt: address(name, owner), to: parse(to) },
            Action::Archive { name, owner } => Command::Archive(address(name, owner)),
            Action::Restore { name, owner } => Command::Restore(address(name, owner)),
            Action::SetDefaultLabel { name, label } => {
                Command::SetDefaultLabel { name: parse(name), label: parse(label) }
            }
            Action::Approve { step } => Command::Approve(*self.proposals.get(&step)?),
            Action::Reject { step } => Command::Reject(*self.proposals.get(&step)?),
            Action::Evaluate { name, scope, version, passed } => Command::Evaluate {
                name: parse(name),
                scope: parse(scope),
                version: self.number(name, scope, version)?,
                evaluation: Evaluation {
                    verdict: if passed { Verdict::Pass } else { Verdict::Fail },
                    metrics: Vec::new(),
                    summary: String::new(),
                },
            },
            Action::SetPolicy { id, ref policy } => {
                Command::SetPolicy { id: id.to_string(), policy: policy.as_ref().map(convert_policy) }
            }
            Action::CreateToken { token, subject, ref grants } => Command::CreateToken {
                name: format!("token {token}"),
                subject: subject.into(),
                secret: secret(token),
                expires: None,
                grants: grants.iter().map(convert_grant).collect(),
            },
            Action::RevokeToken(token) => Command::RevokeToken(self.state.token_by_secret(&secret(token))?.id),
            Action::EraseUser(user) => Command::Erase(Erase { scope: Some(parse(user)), ..Erase::default() }),
            Action::Record(record, pointer) => self.record(record, pointer)?,
        })
    }

    /// The inner `None` is a label that is not set.
    fn target(&self, pointer: Pointer, version: Option<Marker>) -> Option<Option<u32>> {
        version.map_or(Some(None), |marker| self.number(pointer.name, pointer.scope, marker).map(Some))
    }

    fn record(&self, record: Record, pointer: Pointer) -> Option<Command> {
        let name = parse(pointer.name);
        let scope = parse(pointer.scope);
        let file = SourceFile { source: "folder".into(), label: parse(pointer.label), path: pointer.name.into() };
        let words = format!("{pointer:?}");
        let digest = Digest::of(&words);
        Some(match record {
            Record::Expect(version) => {
                Command::Expect { pointer: convert(pointer), version: self.target(pointer, version)? }
            }
            Record::Describe => {
                Command::Describe { prompt: PromptAddress::at(&name, &scope), description: Some(words), tags: None }
            }
            Record::AcceptFile => Command::AcceptFile { file, digest, modified: None, replaces: None },
            Record::RefuseFile => Command::RefuseFile { file, digest, cause: words },
            Record::ForgetFile => Command::ForgetFile(file),
            Record::Claim => {
                Command::Claim { file, name, scope, content: check(json!({"system": words})).packed, details: None }
            }
            Record::Run => Command::RecordRun {
                subject: RunSubject { prompt: None, scope, version: None },
                run: RunRecord { model: "m".into(), model_id: "m".into(), usage: <_>::default(), outcome: "ok".into() },
            },
            Record::Project => {
                Command::SetProject { id: "shop".into(), project: json!({"note": words}).as_object().cloned() }
            }
        })
    }

    fn link(&self, link: Link) -> Option<String> {
        Some(match link {
            Link::Bare(name) => name.into(),
            Link::Labelled(name, label) => format!("{name}@{label}"),
            Link::Pinned(name, marker) => format!("{name}@{}", self.number(name, BASE, marker)?),
        })
    }

    /// A base has a section of its own, which nothing overrides, so that its marker shows under any layers. What is
    /// saved at a user's scope is valid both as a layer and as a personal template.
    fn content(&self, scope: Scope, text: &Text) -> Option<Value> {
        let marker = format!("{:?}", text.marker);
        let body = match text.include {
            Some(link) => format!("{marker}({{{{> {}}}}})", self.link(link)?),
            None => marker.clone(),
        };
        if scope != BASE {
            let tools = if scope == TOOL { json!([{"description": marker}]) } else { json!([]) };
            return Some(
                json!({"syntax": "plain", "system": [{"name": text.section, "content": body}], "tools": tools}),
            );
        }
        let own_section = format!("own{}", text.marker.0);
        if let Some(parent) = text.extends {
            let system = json!([{"name": own_section, "content": body}]);
            return Some(json!({"syntax": "plain", "extends": self.link(parent)?, "system": system}));
        }
        let mut levels = vec!["server", "project", "agent", "tool"];
        levels.extend((!text.is_closed).then_some("user"));
        let mut system = vec![json!({"name": own_section, "content": marker})];
        for section in SECTIONS {
            let content = if section == text.section { body.as_str() } else { "-" };
            system.push(json!({"name": section, "content": content, "overridable": levels}));
        }
        let tool = json!({"name": "search", "description": "-", "input_schema": {"type": "object"}});
        Some(json!({"syntax": "plain", "system": system, "tools": [tool]}))
    }
}

fn refusal(error: &model::Error) -> Outcome {
    match &*error.code {
        "label_locked" => Outcome::Locked,
        "stale_proposal" => Outcome::Stale,
        "evaluation_needed" => Outcome::EvaluationNeeded,
        _ if matches!(error.kind, ErrorKind::Forbidden | ErrorKind::Unauthenticated) => Outcome::Forbidden,
        code => Outcome::Refused(code.into()),
    }
}

fn check(content: Value) -> Checked {
    let content: Content = serde_json::from_value(content).unwrap();
    let packed = Checked::pack(&content).unwrap();
    let findings = analyse(&content).unwrap();
    Checked { content: content.into(), packed, findings }
}

fn address(name: Name, owner: Option<Scope>) -> PromptAddress {
    PromptAddress::at(&parse(name), &parse(owner.unwrap_or(BASE)))
}

fn convert(pointer: Pointer) -> decide::Pointer {
    decide::Pointer { name: parse(pointer.name), scope: parse(pointer.scope), label: parse(pointer.label) }
}

fn convert_grant(Grant { permissions, names, labels, scopes }: &Grant) -> model::Grant {
    let grant = json!({"permissions": permissions, "names": names, "labels": labels, "scopes": scopes});
    serde_json::from_value(grant).unwrap()
}

fn convert_policy(Policy { names, labels, rules }: &Policy) -> model::Policy {
    let rules: Vec<String> = rules.iter().map(|rule| format!("{rule:?}").to_lowercase()).collect();
    serde_json::from_value(json!({"names": names, "labels": labels, "rules": rules})).unwrap()
}

fn secret(token: Token) -> Digest {
    Digest::of(token.to_le_bytes())
}

fn find(known: &[&'static str], text: &str) -> Option<&'static str> {
    known.iter().copied().find(|known| *known == text)
}

fn parse<T: std::str::FromStr<Err = model::Error>>(text: &str) -> T {
    text.parse().unwrap()
}
