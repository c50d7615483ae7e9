//! The connection, and what nodes tell each other over it beside the stream. None of that is stored, and no commit
//! depends on it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Client;
use futures_util::{FutureExt, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::peers::Presence;
use super::turns::RENEWAL;
use super::{Cluster, Stream, unavailable};
use crate::model::{Error, Result, decode, encode};

const PRESENCE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(200);
const SERVER_PATIENCE: Duration = Duration::from_millis(3900);
const FAREWELL_TIMEOUT: Duration = Duration::from_millis(500);
const NOTE_PART_BYTES: usize = 256 << 10;
const NOTE_BYTES: usize = 4 << 20;

/// A word that cannot be read is from a newer node, and is ignored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Word {
    /// Asks every node for its presence.
    Hello,
    Presence(Box<Presence>),
    Goodbye,
    Turn {
        ticket: Option<u64>,
        stored: u64,
    },
    /// A part of something that the registry shares.
    Note {
        offset: usize,
        is_last: bool,
        bytes: serde_bytes::ByteBuf,
    },
}

pub(super) struct Connection {
    client: Client,
    lost: CancellationToken,
    pub since: Instant,
}

impl Cluster {
    pub fn stream(&self) -> Result<Stream> {
        let connection = self.connection.lock();
        let client = connection.as_ref().map_err(Error::clone)?.client.clone();
        let name = format!("{}_LOG", self.prefix.to_ascii_uppercase());
        Ok(Stream { client, name, subject: format!("{}.log", self.prefix), replicas: self.replicas })
    }

    fn client(&self) -> Option<Client> {
        self.connection.lock().as_ref().ok().map(|connection| connection.client.clone())
    }

    /// Never waits: without a connection, or room in its queue, the word is dropped.
    pub(super) fn say(&self, word: &Word) {
        if let Some(client) = self.client() {
            let sent = client.publish(self.peer_subject.clone(), encode(&(self.id, word)).into());
            tokio::task::unconstrained(sent).now_or_never();
        }
    }

    /// Hands bytes to every other node's `on_note`, if they can be reached.
    pub fn share(&self, bytes: &[u8]) {
        let Some(client) = self.client() else { return };
        let size = NOTE_PART_BYTES.min(client.max_payload() / 2);
        let _together = self.sharing.lock();
        for (index, part) in bytes.chunks(size).enumerate() {
            let offset = index * size;
            self.say(&Word::Note { offset, is_last: offset + part.len() == bytes.len(), bytes: part.to_vec().into() });
        }
    }

    pub fn on_note(&self, take: impl Fn(&[u8]) + Send + Sync + 'static) {
        self.on_note.get_or_init(|| Box::new(take));
    }

    /// A server that has lost the other servers still answers pings, so only the stream's silence gives it away.
    pub fn leave_server_if_failing(&self, since: Instant) {
        if let Ok(connection) = &*self.connection.lock()
            && self.servers > 1
            && since.max(connection.since).elapsed() >= SERVER_PATIENCE
        {
            connection.lost.cancel();
        }
    }

    /// Each connection is a new client, so nothing that an old one had queued is sent later.
    pub async fn stay_connected(self: Arc<Self>) {
        for server in (0..self.servers).cycle() {
            let lost = CancellationToken::new();
            let cause = match (self.dial)(server, lost.clone()).await {
                Ok(client) => {
                    self.server.send_replace(server);
                    lost.run_until_cancelled(self.converse(client, lost.clone())).await;
                    "the connection to NATS was lost".into()
                }
                Err(cause) => format!("cannot connect to NATS: {cause}"),
            };
            *self.connection.lock() = Err(unavailable(cause));
            sleep(RETRY).await;
        }
    }

    async fn converse(&self, client: Client, lost: CancellationToken) -> Option<()> {
        let mut words = client.subscribe(self.peer_subject.clone()).await.ok()?;
        *self.connection.lock() = Ok(Connection { client, lost, since: Instant::now() });
        self.say(&Word::Hello);
        self.news.notify_one();
        let mut presence = interval(PRESENCE);
        let mut renewal = interval(RENEWAL);
        let mut notes = HashMap::new();
        presence.set_missed_tick_behavior(MissedTickBehavior::Delay);
        renewal.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                // What has been heard comes first, so that a node that was held up takes no one for silent.
                biased;
                message = words.next() => {
                    if let Ok((from, word)) = decode(&message?.payload) {
                        self.hear(from, word, &mut notes);
                    }
                }
                _ = presence.tick() => self.show_presence(),
                _ = renewal.tick() => self.renew_ticket(),
            }
        }
    }

    fn hear(&self, from: u64, word: Word, notes: &mut HashMap<u64, Vec<u8>>) {
        match word {
            Word::Hello => self.show_presence(),
            Word::Presence(presence) => self.heard(from, *presence),
            Word::Goodbye => self.peers.lock().entry(from).or_default().has_left = true,
            Word::Turn { ticket, stored } => {
                {
                    let mut turn = self.turn.lock();
                    turn.announced = turn.announced.max(stored);
                }
                self.peers.lock().entry(from).or_default().ticket = ticket.map(|ticket| (ticket, Instant::now()));
                if ticket.is_none() || stored > 0 {
                    self.news.notify_one();
                }
            }
            Word::Note { offset, is_last, bytes } => {
                let mut note = notes.remove(&from).filter(|_| offset > 0).unwrap_or_default();
                if note.len() != offset || offset > NOTE_BYTES {
                    return;
                }
                note.extend_from_slice(&bytes);
                match self.on_note.get() {
                    Some(take) if is_last => take(&note),
                    _ => drop(notes.insert(from, note)),
                }
            }
        }
    }

    /// Lets another node take over the deliveries at once, and from where they stand.
    pub async fn leave(&self) {
        self.show_presence();
        self.say(&Word::Goodbye);
        if let Some(client) = self.client() {
            let _ = timeout(FAREWELL_TIMEOUT, client.flush()).await;
        }
    }
}
