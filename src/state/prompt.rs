//! One prompt: its versions and labels at each scope.

use std::sync::Arc;

use super::{NOW, Timeline};
use crate::model::{Details, Digest, Facts, Kind, Label, Level, Manifest, Name, PromptId, Scope, SourceFile, Split};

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
    /// Of a user's own template. The header's would be seen by everyone who comes to use the same name.
    pub details: Option<Box<Timeline<Arc<Details>>>>,
}

impl Line {
    pub fn version(&self, number: u32) -> Option<&Version> {
        self.versions.get((number as usize).checked_sub(1)?).map(Arc::as_ref)
    }

    /// A version that had been saved by `at`, and not withdrawn.
    pub fn version_at(&self, number: u32, at: u64) -> Option<&Version> {
        self.version(number)
            .filter(|version| version.revision <= at && version.withdrawn.is_none_or(|since| at < since))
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
    pub header: Timeline<Header>,
    /// Has no versions if the prompt is only in users' personal libraries.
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

    /// Whether it is only in users' personal libraries.
    pub fn is_personal(&self) -> bool {
        self.base.versions.is_empty()
    }

    /// Whether it is only other users' templates. Archiving those must not keep the name from anyone else.
    pub fn is_free_for(&self, scope: &Scope) -> bool {
        self.is_personal() && self.line(scope).is_none_or(|line| line.versions.is_empty())
    }

    /// The description and tags that go with its line at `scope`.
    pub fn details(&self, scope: &Scope, at: u64) -> &Details {
        let own = self.line(scope).and_then(|line| line.details.as_ref()?.at(at));
        own.unwrap_or_else(|| &self.header.at(at).unwrap_or(self.header.now()).details)
    }

    pub fn kind(&self) -> Kind {
        self.base.version(1).map(|first| first.facts.kind).unwrap_or_default()
    }

    pub fn line(&self, scope: &Scope) -> Option<&Line> {
        match scope.level() {
            Level::Base => Some(&self.base),
            Level::User => self.users.get(scope).map(Arc::as_ref),
            _ => self.shared.get(scope).map(Arc::as_ref),
        }
    }

    pub(super) fn line_mut(&mut self, scope: &Scope) -> &mut Line {
        let new = || Arc::new(Line { scope: scope.clone(), ..Line::default() });
        match scope.level() {
            Level::Base => &mut self.base,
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
