//! Waiting for a revision that the caller has seen, perhaps on another node.

use std::time::Duration;

use super::Registry;
use crate::api::Cursor;
use crate::api::freshness::HISTORIES;
use crate::model::{Code, Error, Result};

/// Far longer than a commit takes to arrive, and short enough to leave a client the time to try another node.
const WAIT: Duration = Duration::from_secs(1);

/// Whether there can be commits that this daemon does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    /// Not in a cluster.
    Alone,
    InTouch,
    /// For this long.
    CutOff(Duration),
}

impl Registry {
    /// Returns once the state is as new as the value of `Promptd-Min-Revision` asks. Call it before
    /// `authenticate`: the token may be in a commit that has yet to arrive.
    pub async fn reach(&self, header: &[u8]) -> Result<()> {
        let contact = self.contact();
        let mut wanted = 0;
        for Cursor { history, revision } in cursors(header)? {
            // A place in another history will never come. Nor will a later one in the history of a daemon that is
            // alone, whose folder must have been put back to an older copy. Their callers have to start afresh.
            if history.is_none_or(|history| history == self.history() && contact != Contact::Alone) {
                wanted = wanted.max(revision);
            }
        }
        if self.revision() < wanted && !matches!(contact, Contact::CutOff(_)) {
            let _ = tokio::time::timeout(WAIT, self.revisions().wait_for(|head| *head >= wanted)).await;
        }
        match self.revision() {
            head if head >= wanted => Ok(()),
            head => Err(Error::new(Code::Behind, format!("this node is at revision {head}, and not yet at {wanted}"))
                .hint("nothing was done; try again, or try another node")),
        }
    }
}

fn cursors(header: &[u8]) -> Result<Vec<Cursor>> {
    let parse = |text: &str| text.split(',').take(HISTORIES + 1).map(|cursor| cursor.trim().parse().ok()).collect();
    str::from_utf8(header).ok().and_then(parse).filter(|all: &Vec<_>| all.len() <= HISTORIES).ok_or_else(|| {
        let message = format!("Promptd-Min-Revision must be a revision, or up to {HISTORIES} of HISTORY:REVISION");
        Error::new(Code::InvalidHeader, message)
    })
}
