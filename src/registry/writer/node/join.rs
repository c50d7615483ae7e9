//! Comparing the log with the stream: at the start, after every fault, and in brief twice a second.

use std::time::{Duration, Instant};

use super::{Node, Place};
use crate::cluster::{
    Contents, Frame, GREETING, Info, Message, Stream, Tip, diverged, is_diverged, unavailable, waiting,
};
use crate::log::{Log, write_private};
use crate::model::{Code, Error, Result};

/// In the data folder while every commit of its log is one that a stream has stored.
pub const MEMBER_FILE: &str = "cluster.member";

/// For all nodes to notice that the stream is lost, and to hear which of them has the most.
const REGROUPING: Duration = Duration::from_secs(3);
/// A node that lacks more messages than this is not ready.
const NEAR: u64 = 64;

/// From now on the log can gain commits that no stream has.
pub fn leave_cluster(log: &Log) -> Result<()> {
    let file = log.beside(MEMBER_FILE);
    match std::fs::remove_file(&file) {
        Ok(()) => tracing::warn!("this folder was a cluster's node; once it is written to alone, it cannot go back"),
        Err(error) if file.exists() => return Err(Error::new(Code::StorageFailed, error).in_file(file.display())),
        Err(_) => {}
    }
    Ok(())
}

impl Node {
    pub(super) async fn inspect(&mut self) -> Result<()> {
        if !self.committer.is_open {
            self.committer.recover()?;
            self.reload();
        }
        let stream = self.cluster.stream()?;
        let started = Instant::now();
        let info = stream.inspect().await?;
        let last = info.state.last_seq;
        self.is_founder |= info.is_new;
        self.frame_bytes = stream.frame_bytes(&info);
        self.cluster.sync_status.send_modify(|sync_status| sync_status.stream = Some(stream.status(&info)));

        let is_near =
            |place: &Place| place.stream == info.created && (place.sequence..=place.sequence + NEAR).contains(&last);
        if !self.place.as_ref().is_some_and(is_near) {
            self.sync()?;
            self.find_place(&stream, &info).await?;
        }
        while self.place().sequence < last && !self.queue.tasks.is_closed() {
            self.follow(last).await?;
        }
        self.check_tip()?;
        self.sync()?;
        self.enrol()?;
        self.cluster.sync_status.send_modify(|sync_status| {
            sync_status.confirmed = started;
            sync_status.newest = self.state.revision();
            // If catching up took long, more commits may have come meanwhile, and the node is not ready yet.
            sync_status.is_catching_up &= started.elapsed() > super::INSPECTION;
            sync_status.has_joined = true;
        });
        self.inspected = started;
        self.lacking_since = None;
        self.mend(info.state).await
    }

    fn enrol(&self) -> Result<()> {
        let file = self.committer.stored.log.beside(MEMBER_FILE);
        if self.cluster.sync_status.borrow().has_joined || file.exists() { Ok(()) } else { write_private(&file, b"") }
    }

    pub(super) fn check_history(&self, history: &str) -> Result<()> {
        let own = self.committer.stored.log.history();
        if self.state.revision() == 0 || history == own {
            return Ok(());
        }
        Err(diverged(format!("the stream has the history {history}, and this node {own}")))
    }

    async fn find_place(&mut self, stream: &Stream, info: &Info) -> Result<()> {
        let contents = info.state;
        let revision = self.state.revision();
        let (tip, is_cut) = last_tip(stream, contents).await?;
        let at = |sequence, tip| Some(Place { stream: info.created.clone(), sequence, tip, entry: None });
        if tip.revision > 0 {
            self.check_history(&tip.history)?;
        }
        if tip.revision <= revision && self.committer.stored.log.hash_at(tip.revision)? != tip.head {
            return Err(diverged(format!("revision {} is another commit there", tip.revision)));
        }
        self.cluster.sync_status.send_modify(|sync_status| sync_status.newest = tip.revision);

        if tip.revision < revision || tip.revision == revision && (revision == 0 || is_cut) {
            self.check_may_fill(&tip)?;
            self.place = at(contents.last_seq, tip);
            return if revision > 0 { self.refill().await } else { Ok(()) };
        }
        let (sequence, own) = match first_with(stream, revision, tip.base.max(contents.first_seq), contents.last_seq)
            .await?
        {
            // From the start of that entry, unless this node has it. What follows may hold answers but no commit.
            Some(frame) if frame.is_last && frame.tip.revision == revision && revision > 0 => {
                (frame.sequence, frame.tip)
            }
            Some(frame) => (frame.sequence - frame.part - 1, Tip { revision, head: self.state.head(), ..frame.tip }),
            None => return Err(unavailable("the stream changed while it was being read")),
        };
        self.place = at(sequence, own);
        let is_far = tip.revision > revision && (contents.last_seq - sequence > NEAR || tip.revision - revision > NEAR);
        self.cluster.sync_status.send_modify(|sync_status| sync_status.is_catching_up |= is_far);
        self.check_tip()
    }

    /// The stream is new, or has lost commits. Only the node that has the most may fill it.
    fn check_may_fill(&mut self, tip: &Tip) -> Result<()> {
        let revision = self.state.revision();
        let is_member = self.committer.stored.log.beside(MEMBER_FILE).exists();
        if tip.revision > 0 && tip.revision < revision && !is_member {
            let cause =
                format!("the stream ends at revision {}, and this node went on alone to {revision}", tip.revision);
            return Err(diverged(cause));
        }
        // A stream that is there and empty may have been made by a node that is about to refill it.
        let is_new_cluster = if revision == 0 { self.is_founder } else { !is_member };
        let wait = if is_new_cluster { GREETING } else { REGROUPING };
        let is_early = self.lacking_since.get_or_insert_with(Instant::now).elapsed() < wait;
        // A node that was the odd one out fills the stream only if no other has anything.
        let is_odd = self.cluster.sync_status.borrow().fault.as_ref().is_some_and(is_diverged);
        match self.cluster.node_ahead_of(if is_odd { 0 } else { revision }) {
            Some(node) => Err(waiting(format!("the node `{node}` has more commits, and is to fill the stream"))),
            None if is_early || !self.cluster.has_met_peers() => {
                Err(waiting("the stream is new or has lost commits; listening for a node that has more than this one"))
            }
            None => Ok(()),
        }
    }
}

/// What the stream's last frame says, and whether messages after that frame were removed.
async fn last_tip(stream: &Stream, contents: Contents) -> Result<(Tip, bool)> {
    let mut is_cut = false;
    for sequence in (contents.first_seq.max(1)..=contents.last_seq).rev().take_while(|_| contents.messages > 0) {
        match stream.read(sequence).await?.filter(|message| message.sequence == sequence) {
            Some(Message { frame: Some(frame), .. }) => return Ok((frame.tip, is_cut)),
            Some(_) => {}
            None => is_cut = true,
        }
    }
    Ok((Tip::default(), false))
}

/// The first frame from `low` to `high` that has at least `revision`. Revisions never fall along the stream.
async fn first_with(stream: &Stream, revision: u64, mut low: u64, mut high: u64) -> Result<Option<Frame>> {
    let mut found = None;
    while low <= high {
        let middle = if revision == 0 { low } else { low + (high - low) / 2 };
        match next_frame(stream, middle, high).await? {
            Some(frame) if frame.tip.revision < revision => low = frame.sequence + 1,
            frame => (found, high) = (frame.or(found), middle - 1),
        }
    }
    Ok(found)
}

async fn next_frame(stream: &Stream, mut sequence: u64, last: u64) -> Result<Option<Frame>> {
    while let Some(message) = stream.read(sequence).await?.filter(|message| message.sequence <= last) {
        if message.frame.is_some() {
            return Ok(message.frame);
        }
        sequence = message.sequence + 1;
    }
    Ok(None)
}
