//! All that a registry serves at one moment, found by rendering everything for everyone.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use crate::action::{Marker, Pointer};
use crate::adapter::Registry;
use crate::universe::{BASE, BUCKETS, Label, Name, Reader, Scope, Universe, is_user};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Label(Label),
    Bare,
    Number(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub name: Name,
    pub selector: Selector,
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.selector {
            Selector::Label(label) => write!(f, "{}@{label}", self.name),
            Selector::Bare => f.write_str(self.name),
            Selector::Number(number) => write!(f, "{}@{number}", self.name),
        }
    }
}

/// One version that takes part in a render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: Name,
    pub scope: Scope,
    /// The label that led to it, unless it was asked for by number.
    pub label: Option<Label>,
    pub marker: Marker,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Served {
    pub text: String,
    /// The version that the reference names: a base, or a personal template.
    pub top: Part,
    /// The layers of that prompt itself.
    pub layers: Vec<Part>,
    /// Everything, with what is included or extended.
    pub parts: Vec<Part>,
}

impl Served {
    pub fn is_template(&self) -> bool {
        is_user(self.top.scope)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Served(Rc<Served>),
    /// The reference names nothing, or only a draft.
    Missing,
    /// It names a version that cannot be rendered.
    Broken,
}

impl Answer {
    pub fn served(&self) -> Option<&Served> {
        if let Self::Served(served) = self { Some(served) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        self.served().map(|served| served.text.as_str())
    }

    pub fn is_template(&self) -> bool {
        self.served().is_some_and(Served::is_template)
    }

    pub fn is_shared(&self) -> bool {
        self.served().is_some_and(|served| !served.is_template())
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Served(served) => write!(f, "{:?}", served.text),
            other => write!(f, "{other:?}"),
        }
    }
}

/// The versions and labels of a prompt at one scope. The generator aims by these. The oracle only asks them which
/// numbers to render, and whether a label that a write named did move.
pub struct Line {
    pub name: Name,
    pub scope: Scope,
    pub is_template: bool,
    pub is_archived: bool,
    /// Those that are not withdrawn, oldest first.
    pub versions: Vec<Marker>,
    pub released_numbers: Vec<u32>,
    /// Each label that is set, with its version for each of `BUCKETS`.
    pub labels: Vec<(Label, Vec<Marker>)>,
}

/// One render: a reference, and indexes into the universe's readers and into `BUCKETS`.
#[derive(Clone, Copy)]
pub struct Read {
    pub reference: Reference,
    pub reader: usize,
    pub bucket: usize,
}

pub struct Change<'a> {
    pub read: Read,
    pub reader: Reader,
    pub before: &'a Answer,
    pub after: &'a Answer,
}

pub struct Snapshot {
    pub lines: Vec<Line>,
    /// By reader, and then by bucket. A single answer stands for all buckets.
    answers: BTreeMap<Reference, Vec<Vec<Answer>>>,
}

impl Snapshot {
    pub fn take(registry: &Registry, universe: &Universe) -> Self {
        let lines = registry.lines();
        let mut references = BTreeSet::new();
        for &name in &universe.names {
            references.insert(Reference { name, selector: Selector::Bare });
            references.extend(universe.labels.iter().map(|label| Reference { name, selector: Selector::Label(label) }));
        }
        for line in lines.iter().filter(|line| line.is_template || line.scope == BASE) {
            let numbers = line.released_numbers.iter().map(|number| Selector::Number(*number));
            references.extend(numbers.map(|selector| Reference { name: line.name, selector }));
        }
        let answers = references.into_iter().map(|reference| (reference, registry.render(reference))).collect();
        Self { lines, answers }
    }

    pub fn answer(&self, read: Read) -> &Answer {
        let by_bucket = self.for_any_key(read);
        by_bucket.get(read.bucket).unwrap_or(&by_bucket[0])
    }

    /// What the reader of `read` gets with any key.
    pub fn for_any_key(&self, read: Read) -> &[Answer] {
        self.answers.get(&read.reference).map_or(&[Answer::Missing], |by_reader| &by_reader[read.reader])
    }

    /// The version of each bucket, or nothing if the label is not set.
    pub fn position(&self, pointer: Pointer) -> Vec<Marker> {
        let lines = self.lines.iter().filter(|line| line.name == pointer.name && line.scope == pointer.scope);
        let held = lines.flat_map(|line| &line.labels).filter(|(label, _)| *label == pointer.label);
        held.flat_map(|(_, versions)| versions).copied().collect()
    }

    /// Every render that is made of other versions in `after`, those of the simplest readers first.
    pub fn changes<'a>(&'a self, after: &'a Self, universe: &Universe) -> Vec<Change<'a>> {
        let mut references: BTreeSet<Reference> = self.answers.keys().chain(after.answers.keys()).copied().collect();
        references.retain(|reference| self.answers.get(reference) != after.answers.get(reference));
        let mut changes = Vec::new();
        for (index, &reader) in universe.readers.iter().enumerate() {
            for &reference in &references {
                let keyless = Read { reference, reader: index, bucket: 0 };
                let is_split = self.for_any_key(keyless).len() > 1 || after.for_any_key(keyless).len() > 1;
                for bucket in 0..if is_split { BUCKETS.len() } else { 1 } {
                    let read = Read { bucket, ..keyless };
                    changes.push(Change { read, reader, before: self.answer(read), after: after.answer(read) });
                }
            }
        }
        changes.retain(|change| change.before != change.after);
        changes.retain(|change| change.before.served().is_some() || change.after.served().is_some());
        changes
    }
}
