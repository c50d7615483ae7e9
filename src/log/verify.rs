//! Checking all of a log: the chain, every blob, and that no blob is gone but by an erasure in the chain.

use std::collections::HashMap;

use serde::Serialize;

use super::{Log, Progress, Record, Reply, Snapshot, check_link, in_revision, unseal};
use crate::model::{Code, Commit, Digest, Error, Result, Store, decode, unless_erased};

/// How many sound blobs are remembered, at 8 bytes each. Any more are looked up in the file.
const REMEMBERED: usize = 8 << 20;

/// What a sound log holds.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verified {
    pub history: String,
    pub revision: u64,
    pub head: String,
    pub texts: u64,
    pub erased: u64,
    /// Of all that was checked.
    pub bytes: u64,
    /// The revision whose hash was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_revision: Option<u64>,
}

impl Log {
    /// Fails at the first bad revision. `known` is a hash kept elsewhere, which some commit must have.
    pub fn verify(&self, known: Option<Digest>, progress: Progress) -> Result<Verified> {
        let verified = self.verify_each(known, progress, |_| Ok(()))?;
        if !self.snapshot(|snapshot| snapshot.is_index_sound())? {
            return Err(Error::corrupt("the index of stored texts is damaged")
                .hint("no text is lost: make a backup and restore it, which builds a new index"));
        }
        Ok(verified)
    }

    /// Also hands each row on, so that a copy takes no second pass.
    pub(super) fn verify_each(
        &self,
        known: Option<Digest>,
        progress: Progress,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<Verified> {
        self.snapshot(|snapshot| {
            let found = Verified { history: self.history().into(), ..Verified::default() };
            let mut check = Check { known, found, ..Check::default() };
            snapshot.records(progress, |record| check.record(snapshot, record).and_then(|()| visit(record)))?;
            check.finish()
        })
    }
}

#[derive(Default)]
struct Check {
    known: Option<Digest>,
    found: Verified,
    head: Digest,
    /// The first bytes of sound blobs' digests. Sorted once the commits begin.
    sound: Vec<u64>,
    /// A damaged blob is reported with the first revision that needs it, or else at the end.
    damaged: Option<Digest>,
    /// Blobs that are marked as erased, until the commit that did it is met.
    unexplained: HashMap<Digest, u64>,
}

fn start_of(digest: &Digest) -> u64 {
    u64::from_be_bytes(*digest.0.first_chunk().expect("a digest has 32 bytes"))
}

impl Check {
    fn record(&mut self, snapshot: &Snapshot, record: Record) -> Result<()> {
        match record {
            Record::Blob(digest, bytes) => {
                self.found.texts += 1;
                self.found.bytes += bytes.len() as u64;
                if Digest::of(bytes) != digest {
                    self.damaged.get_or_insert(digest);
                } else if self.sound.len() < REMEMBERED {
                    self.sound.push(start_of(&digest));
                }
            }
            Record::Erased(digest, revision) => {
                self.found.erased += 1;
                self.unexplained.insert(digest, revision);
            }
            Record::Commit(revision, bytes) => {
                if self.found.revision == 0 {
                    self.sound.sort_unstable();
                }
                let (commit, hash) = unseal(revision, bytes)?;
                check_link(&commit, self.found.revision, self.head)?;
                self.check_blobs(snapshot, &commit).map_err(in_revision(commit.revision))?;
                self.found.revision = commit.revision;
                self.head = hash;
                self.found.bytes += bytes.len() as u64;
                if self.known == Some(hash) {
                    self.found.known_revision = Some(commit.revision);
                }
            }
            Record::Reply(_, bytes) => drop(decode::<Reply>(bytes)?),
        }
        Ok(())
    }

    fn check_blobs(&mut self, snapshot: &Snapshot, commit: &Commit) -> Result<()> {
        let check = |digest: &Digest| {
            let is_sound = self.sound.binary_search(&start_of(digest)).is_ok()
                || unless_erased(snapshot.blob(digest))?.is_some()
                || snapshot.is_erased_after(digest, commit.revision)?;
            if is_sound { Ok(()) } else { Err(Error::corrupt(format!("the stored text {digest:.12} is missing"))) }
        };
        commit.reason.iter().try_for_each(check)?;
        for event in &commit.events {
            event.blobs(snapshot)?.iter().try_for_each(|(_, digest)| check(digest))?;
        }
        for digest in commit.erases() {
            if self.unexplained.get(digest) == Some(&commit.revision) {
                self.unexplained.remove(digest);
            } else if !snapshot.is_erased_after(digest, commit.revision)? {
                return Err(Error::corrupt(format!("it erases the text {digest:.12}, which is not marked as erased")));
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<Verified> {
        if let Some((digest, revision)) = self.unexplained.iter().min_by_key(|(_, revision)| **revision) {
            let error = Error::corrupt(format!("it does not erase the text {digest:.12}, which is marked so"));
            return Err(in_revision(*revision)(error));
        }
        if let Some(digest) = self.damaged {
            return Err(Error::corrupt(format!("the stored text {digest:.12} is damaged; no revision needs it")));
        }
        if let Some(known) = self.known.filter(|_| self.found.known_revision.is_none()) {
            let last = self.found.revision;
            let message = format!("none of the {last} revisions has the hash {known}: the log was cut or rewritten");
            return Err(Error::new(Code::HeadNotFound, message));
        }
        Ok(Verified { head: self.head.to_string(), ..self.found })
    }
}
