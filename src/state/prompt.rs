//! One prompt: its versions and labels at each scope.

use std::sync::Arc;

use super::{NOW, Timeline};
use crate::model::{
    Code, Details, Digest, Error, Facts, Kind, Label, Level, Manifest, Name, PromptId, Result, Scope, ScopeId,
    SourceFile, Split,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub number: u32,
    /// The commit that saved it, which has its author, time and reason.
    pub revision: u64,
    pub parent: Option<u32>,
    pub content: Manifest,
    /// `content.id()`.
    pub id: Digest,
    pub facts: Arc<Facts>,
    /// When it first held a label. Until then it is a draft.
    pub released: Option<u64>,
    /// When it was withdrawn, after which nothing reads it.
    pub withdrawn: Option<u64>,
    /// The newest counts.
    pub evaluations: Option<Box<Timeline<Digest>>>,
}

impl Version {
    /// Whether it had held no label by `at`.
    pub fn is_draft(&self, at: u64) -> bool {
        self.released.is_none_or(|released| released > at)
    }
}

/// Where a label went.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Position {
    /// With a split, the largest share. `None` once removed.
    pub version: Option<u32>,
    pub split: Option<Split>,
    pub rollback: bool,
    pub approved: bool,
}

impl Position {
    pub fn new(version: Option<u32>, split: Option<Split>) -> Self {
        Self { version, split, ..Self::default() }
    }

    pub fn version_for(&self, bucket: Option<u8>) -> Option<u32> {
        self.split.as_ref().zip(bucket).map(|(split, bucket)| split.version(bucket)).or(self.version)
    }

    /// All that it serves.
    pub fn versions(&self) -> Vec<u32> {
        let shared = self.split.as_ref().map(|split| split.shares().iter().map(|share| share.version).collect());
        shared.unwrap_or_else(|| self.version.into_iter().collect())
    }

    pub fn serves_as(&self, other: &Self) -> bool {
        (self.version, &self.split) == (other.version, &other.split)
    }
}

/// What a source's file last said about a line.
#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    pub file: SourceFile,
    pub content: Manifest,
    pub details: Option<Digest>,
}

/// A prompt at one scope: the base, or a layer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    pub scope: Scope,
    /// Version `n` is at `n - 1`.
    pub versions: imbl::Vector<Arc<Version>>,
    /// Sorted. Every label that it ever had.
    pub labels: Vec<(Label, Timeline<Position>)>,
    /// One for each label that a source feeds.
    pub claims: Vec<Claim>,
    /// Only of a layer that format 1 made of a personal template, which had its own description.
    pub details: Option<Arc<Details>>,
}

impl Line {
    pub fn version(&self, number: u32) -> Option<&Version> {
        self.versions.get((number as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    pub(super) fn version_mut(&mut self, number: u32) -> &mut Version {
        Arc::make_mut(&mut self.versions[number as usize - 1])
    }

    /// A version that had been saved by `at`, and not withdrawn.
    pub fn version_at(&self, number: u32, at: u64) -> Option<&Version> {
        self.version(number)
            .filter(|version| version.revision <= at && version.withdrawn.is_none_or(|since| at < since))
    }

    /// All of those, oldest first.
    pub fn versions_at(&self, at: u64) -> impl DoubleEndedIterator<Item = &Version> {
        let newest = self.newest(at).map_or(0, |version| version.number);
        (1..=newest).filter_map(move |number| self.version_at(number, at))
    }

    pub fn newest(&self, at: u64) -> Option<&Version> {
        let after = self.versions.binary_search_by(|version| version.revision.cmp(&at).then(std::cmp::Ordering::Less));
        self.version(after.unwrap_or_else(|index| index) as u32)
    }

    pub fn history(&self, label: &Label) -> Option<&Timeline<Position>> {
        self.entry(label).map(|(_, history)| history)
    }

    fn entry(&self, label: &Label) -> Option<&(Label, Timeline<Position>)> {
        self.labels.binary_search_by(|(held, _)| held.cmp(label)).ok().map(|index| &self.labels[index])
    }

    /// Where a label is, if it is set, with the line's own copy of it, which lives as long as the versions.
    pub fn held(&self, label: &Label, at: u64) -> Option<(&Label, &Position)> {
        let (label, history) = self.entry(label)?;
        Some((label, history.at(at).filter(|position| position.version.is_some())?))
    }

    pub fn position(&self, label: &Label, at: u64) -> Option<&Position> {
        self.held(label, at).map(|(_, position)| position)
    }

    /// For a layer: where it is for a read of `label`. A layer that lacks the label serves its prompt's default one, so
    /// that trying `@canary` drops no project's rules.
    pub fn held_or_default(&self, label: Option<&Label>, default: &Label, at: u64) -> Option<(&Label, &Position)> {
        label.and_then(|label| self.held(label, at)).or_else(|| self.held(default, at))
    }

    /// The revision that last moved or removed a label.
    pub fn last_move(&self, label: &Label, at: u64) -> Option<u64> {
        Some(self.history(label)?.entry(at)?.0)
    }

    /// The labels that have ever served a version or, with no number, any.
    pub fn labels_ever(&self, number: Option<u32>) -> impl Iterator<Item = &Label> {
        let served =
            move |(_, position): &(u64, Position)| number.is_none_or(|number| position.versions().contains(&number));
        self.labels.iter().filter(move |(_, history)| history.newest_first().any(served)).map(|(label, _)| label)
    }

    /// The version that a label serves with no key.
    pub fn labelled(&self, label: &Label, at: u64) -> Option<&Version> {
        self.version(self.position(label, at)?.version?)
    }

    /// Each label with each version that it serves to any key.
    pub fn served_at(&self, at: u64) -> impl Iterator<Item = (&Label, &Version)> {
        let positions = self.labels.iter().filter_map(move |(label, history)| Some((label, history.at(at)?)));
        positions.flat_map(move |(label, position)| {
            position.versions().into_iter().filter_map(move |number| Some((label, self.version(number)?)))
        })
    }

    /// Each label with the version that it serves with no key.
    pub fn labels_at(&self, at: u64) -> impl Iterator<Item = (&Label, &Version)> {
        self.labels.iter().filter_map(move |(label, history)| Some((label, self.version(history.at(at)?.version?)?)))
    }

    /// Whether it had, or once had, a label.
    pub fn was_released(&self, at: u64) -> bool {
        self.labels.iter().any(|(_, history)| history.at(at).is_some())
    }

    /// Where a rollback takes `label`. Each rollback undoes one move, so two go two steps back and do not
    /// return to the version that the first one left.
    pub fn rollback_target(&self, label: &Label) -> Option<&Position> {
        let mut undone = 1_usize;
        for (_, position) in self.history(label)?.newest_first() {
            match (position.rollback, undone) {
                (true, _) => undone += 1,
                (false, 0) => return Some(position),
                (false, _) => undone -= 1,
            }
        }
        None
    }

    pub fn claim(&self, label: &Label) -> Option<&Claim> {
        self.claims.iter().find(|claim| claim.file.label == *label)
    }
}

/// What can change about a prompt apart from its lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    pub name: Name,
    pub default_label: Label,
    pub archived: bool,
    pub details: Arc<Details>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prompt {
    pub id: PromptId,
    /// The user whose personal template this is. A template has no layers, and nothing can link to it.
    pub owner: Option<ScopeId>,
    pub header: Timeline<Header>,
    /// Its own line: at the base or, for a template, at its owner's scope.
    pub base: Line,
    /// From `server` to tools. Ordered, so that the tools of an agent are a range.
    pub shared: imbl::OrdMap<Scope, Arc<Line>>,
    pub users: imbl::HashMap<Scope, Arc<Line>>,
    /// Each commit with an event about it, in order, so that its history is found without a scan of the log.
    pub revisions: imbl::Vector<u64>,
}

impl Prompt {
    /// Its name at `at`, or the first one it had if it is younger.
    pub fn name_at(&self, at: u64) -> &Name {
        let first = || &self.header.newest_first().last().expect("a timeline is never empty").1;
        &self.header.at(at).unwrap_or_else(first).name
    }

    pub fn name(&self) -> &Name {
        self.name_at(NOW)
    }

    /// `None` if it was archived, or did not exist yet.
    pub fn live_header(&self, at: u64) -> Option<&Header> {
        self.header.at(at).filter(|header| !header.archived)
    }

    pub fn require_live(&self, at: u64) -> Result<(&Self, &Header)> {
        let archived = || Error::new(Code::Archived, format!("the prompt `{}` is archived", self.name_at(at)));
        Ok((self, self.live_header(at).ok_or_else(archived)?))
    }

    /// Whether its line at `scope` is a layer, and not its own.
    pub fn is_layer(&self, scope: &Scope) -> bool {
        if self.owner.is_none() { !scope.is_base() } else { *scope != self.base.scope }
    }

    /// The line at `scope`, if it had a version by `at`.
    pub fn line_at(&self, scope: &Scope, at: u64) -> Option<&Line> {
        self.line(scope).filter(|line| line.version(1).is_some_and(|first| first.revision <= at))
    }

    /// The description and tags that go with its line at `scope`.
    pub fn details(&self, scope: &Scope, at: u64) -> &Details {
        let own = self.line(scope).and_then(|line| line.details.as_ref());
        own.unwrap_or_else(|| &self.header.at(at).unwrap_or(self.header.now()).details)
    }

    pub fn kind(&self) -> Kind {
        self.base.version(1).map(|first| first.facts.kind).unwrap_or_default()
    }

    pub fn line(&self, scope: &Scope) -> Option<&Line> {
        match scope.level() {
            _ if !self.is_layer(scope) => Some(&self.base),
            Level::User => self.users.get(scope).map(Arc::as_ref),
            _ => self.shared.get(scope).map(Arc::as_ref),
        }
    }

    pub(super) fn line_mut(&mut self, scope: &Scope) -> &mut Line {
        let new = || Arc::new(Line { scope: scope.clone(), ..Line::default() });
        match scope.level() {
            _ if !self.is_layer(scope) => &mut self.base,
            Level::User => Arc::make_mut(self.users.entry(scope.clone()).or_insert_with(new)),
            _ => Arc::make_mut(self.shared.entry(scope.clone()).or_insert_with(new)),
        }
    }

    /// The base, then the layers.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        [&self.base].into_iter().chain(self.layers())
    }

    pub fn layers(&self) -> impl Iterator<Item = &Line> {
        self.shared.values().chain(self.users.values()).map(Arc::as_ref)
    }

    /// The layers that apply to a read for `scopes` (see `Scopes::named`), widest first.
    pub fn layers_for<'a>(&'a self, scopes: &[Scope], mut visit: impl FnMut(&'a Line)) {
        if self.shared.is_empty() && self.users.is_empty() {
            return;
        }
        self.shared.get("server").into_iter().for_each(|line| visit(line));
        for scope in scopes {
            self.line(scope).into_iter().for_each(&mut visit);
            if scope.level() == Level::Agent {
                let prefix = [scope, "/tool:"].concat();
                let from = (std::ops::Bound::Included(prefix.as_str()), std::ops::Bound::Unbounded);
                let tools = self.shared.range::<_, str>(from).take_while(|(scope, _)| scope.starts_with(&prefix));
                tools.for_each(|(_, line)| visit(line));
            }
        }
    }
}
