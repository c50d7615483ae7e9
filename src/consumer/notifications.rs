//! Hearing of changes through NATS. Anyone who can publish there could lie, so a message is only a reason to ask
//! the daemon.

use std::time::Duration;

use async_nats::{ConnectOptions, ServerAddr};
use futures_util::{StreamExt, stream};
use tokio::sync::watch;

use super::Nats;
use crate::api::Cursor;
use crate::api::nats::Heartbeat;
use crate::model::{Code, Error, Result};

/// Without a heartbeat for this long, either NATS or the daemon is down. The client then asks at this pace.
const SILENCE: Duration = Duration::from_secs(2);

pub struct Notifications {
    servers: Vec<ServerAddr>,
    prefix: String,
    connect: ConnectOptions,
    /// The place in the last message.
    heard: watch::Sender<Option<Cursor>>,
}

pub struct Heard(watch::Receiver<Option<Cursor>>);

impl Notifications {
    pub fn new(Nats { servers, prefix, connect }: Nats) -> Result<Self> {
        let invalid = |what| Error::new(Code::InvalidSetting, what);
        let servers = servers.split(',').map(|server| server.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        let servers = servers.map_err(|_| invalid("a NATS address is nats://HOST:PORT or tls://HOST:PORT"))?;
        // The library would log them.
        if servers.iter().any(|server| server.username().is_some()) {
            return Err(invalid("give the NATS login as options, not in the address"));
        }
        if !prefix.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '-' | '_')) || prefix.is_empty() {
            return Err(invalid("the NATS prefix is one word, as in the daemon's --nats-prefix"));
        }
        Ok(Self { servers, prefix, connect, heard: watch::Sender::new(None) })
    }

    /// Never ends.
    pub async fn listen(&self) {
        let mut last_error = String::new();
        loop {
            if let Err(error) = self.relay().await.map_err(|error| error.to_string())
                && error != last_error
            {
                tracing::warn!(%error, "NATS is out of reach; asking promptd for changes instead");
                last_error = error;
            }
            tokio::time::sleep(SILENCE).await;
        }
    }

    /// Once connected, the library reconnects and subscribes again by itself.
    async fn relay(&self) -> Result<(), async_nats::Error> {
        let client = self.connect.clone().connect(&self.servers).await?;
        let heads = client.subscribe(format!("{}.head", self.prefix)).await?;
        let mut messages = stream::select(heads, client.subscribe(format!("{}.events.>", self.prefix)).await?);
        while let Some(message) = messages.next().await {
            // An event has the fields of a heartbeat, and more.
            if let Ok(Heartbeat { history, revision }) = serde_json::from_slice(&message.payload) {
                self.heard.send_replace(Some(Cursor { history: Some(history), revision }));
            }
        }
        Ok(())
    }

    /// In a cluster, a notification can be faster than its commit is in reaching the node that the client asks. It is then
    /// worth asking once more, but only once, as the notification may be a lie.
    pub fn take_if_ahead_of(&self, place: &Cursor) -> bool {
        let is_ahead = |heard: &mut Cursor| heard.history == place.history && heard.revision > place.revision;
        self.heard.send_if_modified(|heard| heard.take_if(is_ahead).is_some())
    }

    pub fn subscribe(&self) -> Heard {
        Heard(self.heard.subscribe())
    }
}

impl Heard {
    /// Ends at a message about another place, or after a silence.
    pub async fn other_than(mut self, place: &Cursor) {
        while tokio::time::timeout(SILENCE, self.0.changed()).await.is_ok_and(|changed| changed.is_ok())
            && self.0.borrow_and_update().as_ref() == Some(place)
        {}
    }
}
