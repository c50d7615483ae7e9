//! The local copy as a value.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexSet;
use serde_json::value::RawValue;

use super::transport::{Remote, unexpected};
use crate::api::Cursor;
use crate::api::consumers::{ANSWER_BYTES, Outcome, Tag, Update, WANTS, Want};
use crate::model::{Error, Result, Syntax};
use crate::render::{Plan, Planned, Program, plain};

/// Every entry is what its want gives at `place`. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// `None` until the daemon or the cache file has given one.
    pub place: Option<Arc<Cursor>>,
    pub link: Link,
    pub entries: imbl::HashMap<Want, Entry>,
    /// How many entries reads have added. It is also the clock by which the least used entry is found.
    pub admitted: u64,
    /// Rises whenever `entries` changes.
    pub edition: u64,
}

#[derive(Clone, Default)]
pub enum Link {
    #[default]
    Starting,
    Live,
    /// The copy follows a node that is cut off from its cluster. It serves, marked stale.
    CutOff(Error),
    /// An outage: the copy serves, marked stale.
    Down(Error),
    /// The token was refused, or the client closed: nothing serves.
    Ended(Error),
}

impl Link {
    /// To a node that has just answered.
    pub fn to(remote: &Remote) -> Self {
        remote.cut_off().map_or(Self::Live, Self::CutOff)
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Starting | Self::Live => None,
            Self::CutOff(error) | Self::Down(error) | Self::Ended(error) => Some(error),
        }
    }
}

#[derive(Clone)]
pub struct Entry {
    pub held: Arc<Held>,
    /// `admitted` when a read added it; 0 once a subscription has confirmed it.
    pub since: u64,
    /// `admitted` at its last read.
    pub used: Arc<AtomicU64>,
}

/// An outcome, compiled.
pub struct Held {
    pub tag: Tag,
    /// As the daemon sent it, for the cache file.
    pub json: Arc<RawValue>,
    pub variants: Result<Vec<Variant>>,
}

pub struct Variant {
    pub planned: Planned,
    /// `None` if the plan needs a worker.
    pub program: Option<Program>,
    /// The only variables that can change a render.
    pub reads: IndexSet<String>,
}

impl Held {
    pub fn new(tag: Tag, json: Arc<RawValue>) -> Arc<Self> {
        let variants = match serde_json::from_str(json.get()) {
            Ok(Outcome::Plans(plans)) => plans.into_iter().map(Variant::new).collect(),
            Ok(Outcome::Error(problem)) => Err(Error::from(*problem)),
            Err(error) => Err(unexpected(error)),
        };
        Arc::new(Self { tag, json, variants })
    }

    pub fn variant(&self, key: Option<&str>) -> Result<&Variant> {
        let variants = self.variants.as_ref().map_err(Error::clone)?;
        variants.iter().find(|variant| variant.planned.serves(key)).ok_or_else(|| unexpected("no plan serves this key"))
    }

    pub fn versions(&self) -> Vec<u32> {
        let variants = self.variants.iter().flatten();
        variants.map(|variant| variant.planned.version).collect::<IndexSet<_>>().into_iter().collect()
    }
}

impl Variant {
    fn new(planned: Planned) -> Result<Self> {
        let plan = &planned.plan;
        // Judged here, so that no daemon and no file can make this process parse what is unbounded.
        let program = (!plan.needs_worker()).then(|| Program::compile(plan.clone().into())).transpose()?;
        Ok(Self { program, reads: reads(plan), planned })
    }
}

fn reads(plan: &Plan) -> IndexSet<String> {
    let mut names = IndexSet::<&str>::new();
    for unit in &plan.units {
        let declared = unit.declared.iter().flat_map(|declared| declared.keys());
        names.extend(declared.chain(&unit.used).chain(unit.fixed.keys()).map(String::as_str));
        for part in unit.parts() {
            names.extend(part.skip_if_blank.as_deref());
            // A value for a placeholder that is not declared fails the render, so it counts.
            let tags = (part.syntax == Syntax::Plain).then(|| plain::tags(&part.text)).into_iter().flatten();
            names.extend(
                tags.filter_map(|(_, tag)| if let plain::Tag::Variable(name) = tag { Some(name) } else { None }),
            );
        }
    }
    names.into_iter().map(Into::into).collect()
}

/// An update with its plans compiled, and its indexes replaced by the wants that were sent.
pub struct Changes {
    pub place: Arc<Cursor>,
    pub changed: Vec<(Want, Arc<Held>)>,
}

impl Changes {
    pub fn new(update: Update, wants: &[(Want, Option<Tag>)]) -> Result<Self> {
        let compiled = update.outcomes.into_iter().map(|(tag, json)| (tag.clone(), Held::new(tag, json)));
        let compiled: HashMap<_, _> = compiled.collect();
        let changed =
            update.changed.iter().map(|(index, tag)| Some((wants.get(*index)?.0.clone(), compiled.get(tag)?.clone())));
        Ok(Self {
            changed: changed.collect::<Option<_>>().ok_or_else(|| unexpected("it names a plan that it lacks"))?,
            place: Cursor { history: Some(update.history), revision: update.revision }.into(),
        })
    }
}

impl Snapshot {
    pub fn is_live(&self) -> bool {
        matches!(self.link, Link::Live)
    }

    pub fn is_connected(&self) -> bool {
        matches!(self.link, Link::Live | Link::CutOff(_))
    }

    pub fn get(&self, want: &Want) -> Option<&Arc<Held>> {
        let entry = self.entries.get(want)?;
        // Threads that read the same prompt share its cache line unless one writes.
        if entry.used.load(Relaxed) < self.admitted {
            entry.used.store(self.admitted, Relaxed);
        }
        Some(&entry.held)
    }

    pub fn put(&mut self, want: Want, held: Arc<Held>, since: u64) {
        let used = self.entries.get(&want).map_or_else(|| Arc::new(self.admitted.into()), |entry| entry.used.clone());
        self.entries.insert(want, Entry { held, since, used });
        self.edition += 1;
    }

    pub fn remove(&mut self, want: &Want) {
        self.entries.remove(want);
        self.edition += 1;
    }

    /// Drops the least used entries until the rest is within the bounds.
    pub fn trim(&mut self) {
        let size = |entry: &Entry| entry.held.json.get().len();
        let mut bytes: usize = self.entries.values().map(size).sum();
        while self.entries.len() > WANTS || bytes > ANSWER_BYTES {
            let oldest = self.entries.iter().min_by_key(|(_, entry)| entry.used.load(Relaxed));
            let (want, freed) = oldest.map(|(want, entry)| (want.clone(), size(entry))).expect("it is over a bound");
            self.remove(&want);
            bytes -= freed;
        }
    }
}
