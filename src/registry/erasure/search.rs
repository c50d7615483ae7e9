//! Finding what an erasure takes. Nothing indexes text, so this reads the whole log.

use std::collections::{BTreeSet, HashSet};

use super::ErasureTarget;
use crate::api::erasure::{ErasureReport, Occurrence, Occurrences};
use crate::decide::erasure::{Erase, narrowed};
use crate::log::{Log, Record, Reply, Snapshot};
use crate::model::{Commit, Digest, Event, Grant, Part, Result, Scope, Store, Topic, decode, limits, unless_erased};
use crate::state::State;

pub struct Found {
    pub erase: Erase,
    /// The keys of the stored answers that go.
    pub replies: HashSet<Digest>,
    pub report: ErasureReport,
}

/// One reference to a blob. A reason has no event.
struct Use<'a> {
    event: Option<&'a Event>,
    part: Part,
    digest: Digest,
}

fn uses<'a>(commit: &'a Commit, store: &dyn Store) -> Result<Vec<Use<'a>>> {
    let mut uses = Vec::from_iter(commit.reason.map(|digest| Use { event: None, part: Part::Reason, digest }));
    let events = commit.events.iter().flat_map(Event::with_held);
    for event in events {
        uses.extend(event.own_blobs(store)?.into_iter().map(|(part, digest)| Use { event: Some(event), part, digest }));
    }
    Ok(uses)
}

impl ErasureTarget {
    /// Commits after `state`'s, which only a dry run can meet, are left out.
    pub(in crate::registry) fn search(&self, log: &Log, state: &State) -> Result<Found> {
        log.snapshot(|snapshot| {
            let search = Search { target: self, snapshot, state };
            let (holding, replies) = search.holders()?;
            let blobs = match &self.scope {
                Some(user) => search.only_of(user, &holding)?,
                None => search.without_scopes(&holding)?,
            };
            let revision = state.revision();
            let texts = blobs.len();
            let [erased, remains] = search.list(&blobs, &holding)?;
            let report =
                ErasureReport { revision, texts, replies: replies.len(), erased, remains, ..Default::default() };
            Ok(Found { erase: Erase { scope: self.scope.clone(), blobs }, replies, report })
        })
    }
}

struct Search<'a> {
    target: &'a ErasureTarget,
    snapshot: &'a Snapshot<'a>,
    state: &'a State,
}

impl Search<'_> {
    fn commits(&self, mut visit: impl FnMut(&Commit, &[u8], Vec<Use>) -> Result<()>) -> Result<()> {
        self.snapshot.commits(self.state.revision(), |commit, bytes| visit(commit, bytes, uses(commit, self.snapshot)?))
    }

    /// The blobs and the stored answers that hold the bytes.
    fn holders(&self) -> Result<(BTreeSet<Digest>, HashSet<Digest>)> {
        let mut blobs = BTreeSet::new();
        let mut replies = HashSet::new();
        self.snapshot.records(&|_, _| (), |record| {
            match record {
                Record::Blob(digest, bytes) if self.target.is_in(bytes) => blobs.extend([digest]),
                Record::Reply(key, bytes) if self.target.is_in(bytes) && self.takes(decode(bytes)?) => {
                    replies.extend([key])
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok((blobs, replies))
    }

    /// Whether a stored answer that holds the bytes goes. `user:u17` does not take those of `user:u170`.
    fn takes(&self, reply: Reply) -> bool {
        let Some(outcome) = reply.outcome else { return false };
        self.target.scope.as_ref().is_none_or(|user| {
            let mut scopes = outcome.saved.iter().map(|it| &it.scope).chain(outcome.moved.iter().map(|it| &it.scope));
            let quoted = format!("`{user}`");
            scopes.any(|scope| scope == user) || outcome.warnings.iter().any(|it| it.message.contains(&quoted))
        })
    }

    /// Erasing a text must not take a scope's name, and with it every layer there.
    fn without_scopes(&self, holding: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>> {
        let mut blobs = holding.clone();
        self.commits(|_, _, uses| {
            uses.iter().filter(|it| it.part == Part::Scope).for_each(|it| _ = blobs.remove(&it.digest));
            Ok(())
        })?;
        Ok(blobs)
    }

    /// The blobs that the user uses, or that name them, unless anyone else uses them.
    fn only_of(&self, user: &Scope, holding: &BTreeSet<Digest>) -> Result<BTreeSet<Digest>> {
        let mut blobs = holding.clone();
        // Two passes, so that memory follows what the user has, and not what all the others have.
        for of_user in [true, false] {
            self.commits(|commit, _, uses| {
                for it in uses {
                    if self.is_users(user, commit, &it, holding)? != of_user {
                        continue;
                    }
                    if !of_user {
                        blobs.remove(&it.digest);
                    } else if unless_erased(self.snapshot.blob(&it.digest)) != Ok(None) {
                        blobs.insert(it.digest);
                    }
                }
                Ok(())
            })?;
        }
        Ok(blobs)
    }

    fn is_users(&self, user: &Scope, commit: &Commit, it: &Use, holding: &BTreeSet<Digest>) -> Result<bool> {
        if it.part == Part::Grants {
            let grants = holding.contains(&it.digest).then(|| decode::<Vec<Grant>>(&self.snapshot.blob(&it.digest)?));
            return Ok(grants.transpose()?.is_some_and(|grants| narrowed(&grants, user).is_some()));
        }
        let events = it.event.map_or(commit.events.as_slice(), std::slice::from_ref);
        let mut verdicts = events.iter().filter_map(|event| self.is_about(user, event, commit.revision)).peekable();
        Ok(verdicts.peek().is_some() && verdicts.all(|is_users| is_users))
    }

    /// `None` if the event is about no prompt and no scope.
    fn is_about(&self, user: &Scope, event: &Event, revision: u64) -> Option<bool> {
        let scope = match event.topic() {
            Topic::Scope(scope) => self.state.scope(scope),
            _ => self.state.about(event, revision)?.scope,
        };
        Some(scope == Some(user))
    }

    /// Where the blobs that go were used, and where the bytes stay.
    fn list(&self, to_erase: &BTreeSet<Digest>, holding: &BTreeSet<Digest>) -> Result<[Occurrences; 2]> {
        let mut erased = Vec::new();
        let mut remains = Vec::new();
        self.commits(|commit, bytes, uses| {
            for it in uses {
                if to_erase.contains(&it.digest) {
                    add(&mut erased, self.place(commit, it.event, it.part));
                } else if holding.contains(&it.digest) {
                    add(&mut remains, self.place(commit, it.event, it.part));
                }
            }
            if self.target.is_in(bytes) {
                add(&mut remains, self.place(commit, None, Part::Record));
            }
            Ok(())
        })?;
        let page = |all: Vec<_>| Occurrences { count: all.len(), places: all.into_iter().take(limits::PAGE).collect() };
        Ok([erased, remains].map(page))
    }

    fn place(&self, commit: &Commit, event: Option<&Event>, part: Part) -> Occurrence {
        let about = event.and_then(|event| self.state.about(event, commit.revision));
        Occurrence {
            revision: commit.revision,
            part,
            name: about.map(|about| about.prompt.name().clone()),
            scope: about.and(event).and_then(|event| self.state.scope(event.topic().scope()?)).cloned(),
            version: match event {
                Some(Event::VersionSaved { version, .. } | Event::VersionEvaluated { version, .. }) => Some(*version),
                _ => None,
            },
        }
    }
}

/// The blobs of one version count once.
fn add(list: &mut Vec<Occurrence>, place: Occurrence) {
    if list.last() != Some(&place) {
        list.push(place);
    }
}
