//! The state that a log gives, as `promptd replay` prints it.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::log::{Log, Progress};
use crate::model::{Code, DocumentKind, Error, Kind, Label, Name, Result, Scope, Share, Time};
use crate::state::{Line, NOW, Prompt, State};

#[derive(Serialize)]
pub struct Replayed {
    history: String,
    revision: u64,
    head: String,
    time: Time,
    prompts: Vec<ReplayedPrompt>,
    /// The names of those that are not revoked.
    tokens: Vec<String>,
    open_proposals: Vec<u32>,
    /// The ids of projects, policies, providers and the like.
    documents: BTreeMap<DocumentKind, Vec<String>>,
}

#[derive(Serialize)]
struct ReplayedPrompt {
    name: Name,
    /// Of a personal template.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<Scope>,
    kind: Kind,
    archived: bool,
    default_label: Label,
    #[serde(flatten)]
    base: ReplayedLine,
    layers: BTreeMap<Scope, ReplayedLine>,
}

#[derive(Serialize)]
struct ReplayedLine {
    versions: usize,
    labels: BTreeMap<Label, u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    splits: BTreeMap<Label, Vec<Share>>,
}

pub fn replay(log: &Log, at: Option<u64>, progress: Progress) -> Result<Replayed> {
    let mut state = State::default();
    log.snapshot(|snapshot| snapshot.catch_up(&mut state, at.unwrap_or(NOW), progress))?;
    if let Some(at) = at.filter(|at| *at > state.revision()) {
        let message = format!("there is no revision {at}; the newest is {}", state.revision());
        return Err(Error::new(Code::RevisionNotFound, message));
    }
    let mut documents = BTreeMap::<DocumentKind, Vec<String>>::new();
    for ((kind, id), _) in state.documents().iter().filter(|(_, history)| history.now().is_some()) {
        documents.entry(*kind).or_default().push(id.to_string());
    }
    Ok(Replayed {
        history: log.history().into(),
        revision: state.revision(),
        head: state.head().to_string(),
        time: state.time(),
        prompts: state.names_from("").flat_map(|name| state.named(name, NOW)).map(ReplayedPrompt::new).collect(),
        tokens: state.tokens().filter(|token| token.revoked.is_none()).map(|token| token.name.clone()).collect(),
        open_proposals: state.open_proposals().map(|proposal| proposal.id).collect(),
        documents,
    })
}

impl ReplayedPrompt {
    fn new(prompt: &Prompt) -> Self {
        let header = prompt.header.now();
        Self {
            name: header.name.clone(),
            owner: prompt.owner.map(|_| prompt.base.scope.clone()),
            kind: prompt.kind(),
            archived: header.archived,
            default_label: header.default_label.clone(),
            base: ReplayedLine::new(&prompt.base),
            layers: prompt.layers().map(|line| (line.scope.clone(), ReplayedLine::new(line))).collect(),
        }
    }
}

impl ReplayedLine {
    fn new(line: &Line) -> Self {
        let splits = line.labels.iter().filter_map(|(label, history)| Some((label, history.now().split.as_ref()?)));
        Self {
            versions: line.versions.len(),
            labels: line.labels_at(NOW).map(|(label, version)| (label.clone(), version.number)).collect(),
            splits: splits.map(|(label, split)| (label.clone(), split.shares())).collect(),
        }
    }

    fn for_people(&self) -> String {
        let share = |share: &Share| format!("{} ({}%)", share.version, share.percent);
        let labels = self.labels.iter().map(|(label, version)| match self.splits.get(label) {
            Some(shares) => format!("  {label}={}", shares.iter().map(share).collect::<Vec<_>>().join(", ")),
            None => format!("  {label}={version}"),
        });
        format!("versions={}{}", self.versions, labels.collect::<String>())
    }
}

impl Replayed {
    pub fn for_people(&self) -> String {
        let Self { history, revision, head, time, .. } = self;
        let mut lines = vec![format!("Revision {revision} of history {history}, at {time}\nHead: {head}\n")];
        for ReplayedPrompt { name, owner, archived, base, layers, .. } in &self.prompts {
            let owner = owner.as_ref().map(|owner| format!(" of {owner}")).unwrap_or_default();
            lines.push(format!("{name}{owner}{}  {}", if *archived { " (archived)" } else { "" }, base.for_people()));
            lines.extend(layers.iter().map(|(scope, line)| format!("  at {scope}  {}", line.for_people())));
        }
        let proposals: Vec<String> = self.open_proposals.iter().map(u32::to_string).collect();
        let lists = [("token".to_string(), &self.tokens), ("open proposal".into(), &proposals)].into_iter();
        let lists = lists.chain(self.documents.iter().map(|(kind, ids)| (kind.to_string(), ids)));
        lines.push(String::new());
        lines.extend(lists.filter(|(_, ids)| !ids.is_empty()).map(|(what, ids)| format!("{what}: {}", ids.join(", "))));
        lines.join("\n")
    }
}
