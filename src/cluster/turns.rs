//! Who publishes next. Left to race, the node nearest to the stream's leader wins nearly always.
//!
//! A node that has something to publish shows a ticket, and waits while another shows a lower one. Tickets are
//! advice: one that is lost or late costs a race, which the stream settles.

use std::time::{Duration, Instant};

use super::Cluster;
use super::connection::Word;
use super::peers::Peer;

/// A ticket is shown again this often, and lapses if it is not. So a node that dies holds the others up only briefly.
pub(super) const RENEWAL: Duration = Duration::from_millis(100);
const LAPSE: Duration = Duration::from_millis(400);

/// The ticket and the time for work that any other node's entry would spoil: an entry of several frames, or an erasure.
const FIRST: u64 = 0;
const LONG_TURN: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
struct Ticket {
    number: u64,
    since: Instant,
    /// After this it is not renewed, lest a node that hangs hold up all the others.
    limit: Duration,
}

#[derive(Default)]
pub(super) struct Turn {
    ticket: Option<Ticket>,
    /// The highest sequence that another node has said it stored, until the writer asks for it.
    pub announced: u64,
    leases: usize,
}

/// While it lives, a write is being built again after a conflict. The node then keeps its turn through conflicts:
/// otherwise each attempt would be out of date by its turn, for as long as another node changes the same thing.
pub struct TurnLease<'a>(&'a Cluster);

impl Drop for TurnLease<'_> {
    fn drop(&mut self) {
        self.0.turn.lock().leases -= 1;
        self.0.news.notify_one();
    }
}

impl Peer {
    pub(super) fn ticket(&self) -> Option<u64> {
        self.ticket.filter(|(_, shown)| shown.elapsed() < LAPSE).map(|(number, _)| number)
    }
}

impl Cluster {
    /// Shows a ticket from 1 up, for at most `limit`. Asking for the same again changes nothing.
    pub fn want_turn(&self, number: u64, limit: Duration) {
        let mut turn = self.turn.lock();
        if turn.ticket.is_none_or(|shown| (shown.number, shown.limit) != (number, limit)) {
            turn.ticket = Some(Ticket { number, since: Instant::now(), limit });
            self.say(&Word::Turn { ticket: Some(number), stored: 0 });
        }
    }

    /// Goes before every ordinary ticket.
    pub fn hold_turn(&self) {
        self.want_turn(FIRST, LONG_TURN);
    }

    /// Whether another node has called `hold_turn`.
    pub fn is_turn_held(&self) -> bool {
        self.peers.lock().values().any(|peer| peer.ticket() == Some(FIRST))
    }

    pub fn lease_turn(&self) -> TurnLease<'_> {
        self.turn.lock().leases += 1;
        TurnLease(self)
    }

    pub fn has_turn_lease(&self) -> bool {
        self.turn.lock().leases > 0
    }

    /// Tells the others of a new entry, and whether the turn goes on.
    pub fn announce(&self, stored: u64, keeps_turn: bool) {
        let mut turn = self.turn.lock();
        turn.ticket = turn.ticket.filter(|_| keeps_turn);
        self.say(&Word::Turn { ticket: turn.ticket.map(|ticket| ticket.number), stored });
    }

    pub fn end_turn(&self) {
        let mut turn = self.turn.lock();
        if turn.ticket.take().is_some() {
            self.say(&Word::Turn { ticket: None, stored: 0 });
        }
    }

    pub(super) fn renew_ticket(&self) {
        let turn = self.turn.lock();
        if let Some(ticket) = turn.ticket.filter(|ticket| ticket.since.elapsed() < ticket.limit) {
            self.say(&Word::Turn { ticket: Some(ticket.number), stored: 0 });
        }
    }

    /// False while another node shows a lower ticket, or there is an entry to read first.
    pub fn is_turn_of(&self, ticket: u64) -> bool {
        let is_before =
            |(id, peer): (&u64, &Peer)| peer.ticket().is_some_and(|theirs| (theirs, *id) < (ticket, self.id));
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
