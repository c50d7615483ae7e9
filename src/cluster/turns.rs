//! Who publishes next. Left to race, the node nearest to the stream's leader wins nearly always.
//!
//! A node that has something to publish shows a ticket, and waits while another shows a lower one. Tickets are
//! advice: one that is lost or late costs a race, which the stream settles.

use std::time::{Duration, Instant};

use super::Cluster;
use super::talk::Word;

/// A ticket is shown again this often, and lapses if it is not. So a node that dies holds the others up only briefly.
pub(super) const RENEWAL: Duration = Duration::from_millis(100);
pub(super) const LAPSE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub(super) struct Turn {
    /// With the time after which it is no longer renewed, lest a node that hangs hold up all the others.
    ticket: Option<(u64, Instant)>,
    /// The highest sequence that another node has said it stored, until the writer asks for it.
    pub announced: u64,
}

impl Cluster {
    /// Shows a ticket, for at most `limit`. Showing the same one again changes nothing.
    pub fn want_turn(&self, ticket: u64, limit: Duration) {
        let mut turn = self.turn.lock();
        if turn.ticket.is_none_or(|(shown, _)| shown != ticket) {
            turn.ticket = Some((ticket, Instant::now() + limit));
            self.say(&Word::Turn { ticket: Some(ticket), stored: 0 });
        }
    }

    /// Tells the others of a new entry, and whether the turn goes on.
    pub fn announce(&self, stored: u64, keeps_turn: bool) {
        let mut turn = self.turn.lock();
        turn.ticket = turn.ticket.filter(|_| keeps_turn);
        self.say(&Word::Turn { ticket: turn.ticket.map(|(ticket, _)| ticket), stored });
    }

    pub fn end_turn(&self) {
        let mut turn = self.turn.lock();
        if turn.ticket.take().is_some() {
            self.say(&Word::Turn { ticket: None, stored: 0 });
        }
    }

    pub(super) fn renew_ticket(&self) {
        let turn = self.turn.lock();
        if let Some((ticket, _)) = turn.ticket.filter(|(_, until)| Instant::now() < *until) {
            self.say(&Word::Turn { ticket: Some(ticket), stored: 0 });
        }
    }

    /// False while another node shows a lower ticket, or there is an entry to read first.
    pub fn is_turn_of(&self, ticket: u64) -> bool {
        let is_before = |(id, peer): (&u64, &super::peers::Peer)| {
            peer.ticket.is_some_and(|(theirs, shown)| (theirs, *id) < (ticket, self.id) && shown.elapsed() < LAPSE)
        };
        // In this order, since an announcement is noted before its ticket is withdrawn.
        !self.peers.lock().iter().any(is_before) && self.turn.lock().announced == 0
    }

    /// The sequence that the stream is said to have reached, or 0 if there is no news.
    pub fn take_announced(&self) -> u64 {
        std::mem::take(&mut self.turn.lock().announced)
    }

    /// Ends when there is news of turns or of the connection.
    pub async fn news(&self) {
        self.news.notified().await;
    }
}
