//! The one door for writes.

use super::{Call, Registry, now};
use crate::decide::{Outcome, Planner, Write};
use crate::model::{Code, ErrorKind, Result};

/// Races that one write may lose before its caller is told.
const ATTEMPTS: usize = 64;

impl Registry {
    /// Commits all of `write` or none, and returns once it is durable. Only after `Unavailable` is it unknown which.
    pub async fn write(&self, call: &Call, write: Write) -> Result<Outcome> {
        write.check_limits()?;
        self.writer.submit(call, write).await
    }

    pub fn planner<'a>(&'a self, call: &'a Call) -> Planner<'a> {
        Planner::new(&call.state, &*self.stored, &call.caller)
    }

    /// Plans a write against the newest state and commits it, and plans again if what it assumed has changed meanwhile.
    ///
    /// `plan` gives the write, or none if there is nothing to do, and whatever else it found out. A retry of a request
    /// that has landed gets the first outcome, also if it could not be planned a second time.
    pub async fn transact<T: Default, F>(&self, call: &Call, plan: impl Fn(Call) -> F) -> Result<(Outcome, T)>
    where
        F: Future<Output = Result<(Option<Write>, T)>>,
    {
        let mut lost_races = 0;
        let mut is_known_current = self.cluster.is_none();
        // In a cluster, keeps this node's turn from a lost race until the next try, so that it does not lose again.
        let mut lease = None;
        loop {
            let call = self.renewed(call);
            let (write, found) = match plan(call.clone()).await {
                Ok((Some(write), found)) => (write, found),
                Ok((None, found)) => return Ok((Outcome { revision: call.revision(), ..Outcome::default() }, found)),
                Err(refusal) => {
                    if let Some(outcome) = self.first_answer(&call)? {
                        return Ok((outcome, T::default()));
                    }
                    let rests_on_state =
                        matches!(refusal.kind, ErrorKind::NotFound | ErrorKind::Conflict | ErrorKind::Refused);
                    if rests_on_state
                        && !std::mem::replace(&mut is_known_current, true)
                        && self.was_behind(&call).await?
                    {
                        continue;
                    }
                    return Err(refusal);
                }
            };
            match self.write(&call, write).await {
                Err(error) if error.code == Code::LostRace && lost_races < ATTEMPTS => {
                    lost_races += 1;
                    lease.get_or_insert_with(|| self.cluster.as_ref().map(|cluster| cluster.lease_turn()));
                }
                outcome => return Ok((outcome?, found)),
            }
        }
    }

    /// The answer that this call has had before, if it is a retry. For a write that is submitted, the writer looks.
    fn first_answer(&self, call: &Call) -> Result<Option<Outcome>> {
        let Some(request) = &call.request else { return Ok(None) };
        self.stored.log.reply(&request.key, now())?.map(|reply| reply.repeat(request)).transpose()
    }

    /// Whether the cluster had commits that `call` has not seen, which this node now has. On a node that is cut off
    /// this fails, so a planner's refusal tells nothing to a token that may have been revoked.
    async fn was_behind(&self, call: &Call) -> Result<bool> {
        Ok(self.write(&call.without_key(), Write::default()).await?.revision > call.revision())
    }
}
