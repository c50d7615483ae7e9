//! Every read, with the rights that it takes. Pure.
//!
//! A `Reader` hands out only what its caller may see, and nothing else reaches the edges. So a new read is closed until
//! someone opens it here. Rights are checked before anything is looked up, so a refusal says nothing about what exists.

mod administration;
mod blame;
mod changes;
mod consumers;
mod documents;
mod events;
mod explain;
mod export;
mod filter;
mod line;
mod pages;
mod prompts;
mod proposals;
mod receipts;
mod search;
mod selecting;
mod steps;

use crate::api::{Authorship, Cursor};
use crate::model::{At, Caller, Code, Commit, Digest, Error, History, Name, Permission, Result, Scope, Time};
use crate::render::View;
use crate::state::{NOW, State};

pub use administration::{Administrator, Counts, StoredWebhook};
pub use consumers::PlanSummary;
pub use events::PublicCommit;
pub use filter::Filter;
pub use line::{LabelMove, VisibleLine};
pub use search::FoldedTexts;
pub use selecting::{Resolution, Selected};

/// An edge can hold a version only if a `Reader` gave it. It has no text: that takes `VisibleLine::content`.
pub use crate::state::Version;

/// The registry at one revision, as one caller may see it.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    state: &'a State,
    history: &'a dyn History,
    caller: &'a Caller,
    at: u64,
    is_cut_off: bool,
}

impl<'a> Reader<'a> {
    pub fn new(state: &'a State, history: &'a dyn History, caller: &'a Caller) -> Self {
        Self { state, history, caller, at: state.revision(), is_cut_off: false }
    }

    /// For a node that cannot know whether the token has been revoked. It selects only what a label points at now.
    pub fn cut_off(self) -> Self {
        Self { is_cut_off: true, ..self }
    }

    /// Fails on a node that is cut off. For all that is more than a labelled prompt.
    pub fn require_contact(self) -> Result<Self> {
        if self.is_cut_off {
            let message = "this node is cut off from its cluster, so it serves only what labels point at";
            return Err(Error::new(Code::CutOff, message).hint("try another node"));
        }
        Ok(self)
    }

    /// The revision that it reads.
    pub fn revision(self) -> u64 {
        self.at
    }

    /// The same reader at another moment or, with none, at the newest revision.
    pub fn at(self, moment: Option<At>) -> Result<Self> {
        let at = match moment {
            None => self.state.revision(),
            Some(At::Revision(revision)) => self.state.require_revision(revision)?,
            Some(At::Time(time)) => self.last_revision_by(time)?,
        };
        if at < self.state.revision() {
            self.require_contact()?;
        }
        Ok(Self { at, ..self })
    }

    /// Time never runs backwards in the log, so this is a binary search.
    fn last_revision_by(self, time: Time) -> Result<u64> {
        let mut low = 0;
        let mut high = self.state.revision();
        while low < high {
            let middle = high - (high - low) / 2;
            if self.history.commit(middle)?.time() <= time { low = middle } else { high = middle - 1 }
        }
        Ok(low)
    }

    pub fn cursor(self, revision: u64) -> Cursor {
        Cursor { history: Some(self.history.id().into()), revision }
    }

    /// The revision of a cursor, if it is a place in this log.
    pub fn place_of(self, cursor: &Cursor) -> Result<u64> {
        let newest = self.state.revision();
        if cursor.history.as_ref().is_some_and(|history| history != self.history.id()) || cursor.revision > newest {
            let message =
                format!("the cursor {cursor} is from another history; this log ends at {}", self.cursor(newest));
            return Err(Error::new(Code::OtherHistory, message).hint("read everything again, then follow from there"));
        }
        Ok(cursor.revision)
    }

    /// The hash of the commit that it reads.
    pub fn head(self) -> Result<Digest> {
        if self.at == self.state.revision() {
            Ok(self.state.head())
        } else {
            Ok(self.history.commit(self.at + 1)?.previous)
        }
    }

    fn view<'s>(self, scopes: &'s [Scope]) -> View<'a, 's> {
        View { state: self.state, at: self.at, scopes }
    }

    fn disclose(self, error: Error) -> Error {
        error.disclosed_to(self.caller)
    }

    /// The rule about drafts, for a caller who may read the line's released text. Whether a version is a draft is
    /// judged now, also in a read of the past.
    fn may_read_version(self, name: &Name, scope: &Scope, version: &Version) -> bool {
        !version.is_draft(NOW) || self.caller.reads_drafts(name, scope)
    }

    fn require_version(self, name: &Name, scope: &Scope, version: &Version) -> Result<()> {
        if self.may_read_version(name, scope, version) {
            return Ok(());
        }
        self.caller
            .require_drafts(name, scope)
            .map_err(|error| error.hint(format!("version {} is a draft", version.number)))
    }

    /// What is said about a draft, in a reason or an evaluation, tells of its text. Auditors get that, and not the text.
    fn may_read_remarks(self, name: &Name, scope: &Scope, version: &Version) -> bool {
        self.may_read_version(name, scope, version) || self.caller.may(Permission::AuditRead, name, scope)
    }

    fn authorship(self, revision: u64, with_reason: bool) -> Result<Authorship> {
        let commit = self.history.commit(revision)?;
        let reason = self.reason(&commit, with_reason)?;
        Ok(Authorship { revision, time: commit.time(), actor: commit.actor.subject.to_string(), reason })
    }

    fn reason(self, commit: &Commit, is_shown: bool) -> Result<Option<String>> {
        commit.reason.filter(|_| is_shown).map(|reason| self.history.text(&reason)).transpose()
    }
}
