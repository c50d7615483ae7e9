//! The NATS edge: events, the heartbeat and request-reply.
//!
//! The log is the outbox, so nothing is queued for NATS and no write waits for it. Each connection is a new
//! client that starts from what the server holds; the client library's own reconnection would instead send
//! whatever it had buffered.

mod health;
mod node;
mod outbox;
mod plain;
mod requests;
mod settings;
mod stream;
mod subjects;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use async_nats::{Client, Event};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{MissedTickBehavior, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::renderer::Renderer;
use crate::api::nats::{Heartbeat, NatsStatus};
use crate::model::Result;
use crate::registry::Registry;
use health::Health;
use settings::NatsEndpoint;
use stream::{Keeper, Mark};
use subjects::Subjects;

pub use node::cluster;
pub use settings::Settings;

/// Operators filter logs by this name, so it does not follow the layout of the code.
const LOG_TARGET: &str = "promptd::nats";
const HEARTBEAT: Duration = Duration::from_secs(1);
/// The pause before a new connection doubles from the first to the second.
const RETRY: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));
/// A server that leaves three pings unanswered is given up.
const PING: Duration = Duration::from_secs(2);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// For the last events to go out when the daemon stops.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);
/// Messages that wait to be written to the socket.
const SEND_QUEUE: usize = 64;
/// Messages of one subscription that wait to be read.
const RECEIVE_QUEUE: usize = 2048;

/// Why NATS cannot be used just now. It is only ever shown.
type Fault = Box<dyn std::error::Error + Send + Sync>;

/// What outlives a connection.
struct Edge {
    registry: Arc<Registry>,
    renderer: Arc<Renderer>,
    subjects: Subjects,
    health: Health,
    /// The newest revision that plain subscribers have been sent.
    told: AtomicU64,
    /// The last event that the stream is known to have stored.
    stored: watch::Sender<Mark>,
}

/// Fails only on bad settings, and never waits for the server. The task ends soon after `stop`, which comes
/// when no more writes are being taken.
pub(super) fn start(
    renderer: &Arc<Renderer>,
    shown: Arc<ArcSwapOption<NatsStatus>>,
    settings: &Settings,
    stop: &CancellationToken,
) -> Result<Option<JoinHandle<()>>> {
    let registry = &renderer.registry;
    let health = Health::new(registry, shown);
    let Some(target) = settings.target()? else { return Ok(None) };
    let head = registry.revision();
    health.reached(head);
    let edge = Arc::new(Edge {
        registry: registry.clone(),
        renderer: renderer.clone(),
        subjects: Subjects::new(&settings.nats_prefix)?,
        health,
        told: AtomicU64::new(head),
        stored: watch::Sender::default(),
    });
    let stop = stop.clone();
    Ok(Some(tokio::spawn(async move {
        tokio::select! {
            () = edge.stay_connected(&target, &stop) => {}
            () = edge.health.track_lag() => {}
        }
    })))
}

impl NatsEndpoint {
    /// To the server at that place in the list, or else to any. Cancels `lost` when the connection is.
    async fn connect(
        &self,
        server: Option<usize>,
        inbox: &str,
        ping: Duration,
        lost: CancellationToken,
    ) -> Result<Client, Fault> {
        let servers = server.map_or(&self.servers[..], |index| &self.servers[index..=index]);
        let options = self
            .options()?
            .name("promptd")
            .custom_inbox_prefix(inbox)
            .no_echo()
            .ignore_discovered_servers()
            // The fewest that let the first connection try each server.
            .max_reconnects(servers.len())
            .connection_timeout(CONNECT_TIMEOUT)
            .ping_interval(ping)
            .client_capacity(SEND_QUEUE)
            .subscription_capacity(RECEIVE_QUEUE)
            .event_callback(move |event| {
                if event == Event::Disconnected {
                    lost.cancel();
                }
                std::future::ready(())
            });
        Ok(options.connect(servers).await?)
    }
}

impl Edge {
    async fn stay_connected(self: &Arc<Self>, target: &NatsEndpoint, stop: &CancellationToken) {
        let mut pause = RETRY.0;
        loop {
            let lost = CancellationToken::new();
            // A node knows which server is in touch with the rest.
            let server = self.registry.cluster().map(|cluster| *cluster.server.borrow());
            let fault = match stop
                .run_until_cancelled(target.connect(server, &self.subjects.inbox, PING, lost.clone()))
                .await
            {
                None => return,
                Some(Err(fault)) => format!("cannot connect: {fault}"),
                Some(Ok(client)) => tokio::select! {
                    () = self.finish(&client, stop) => return,
                    Err(fault) = self.serve(&client, target.answers_requests) => fault.to_string(),
                    () = self.node_has_left(server) => "this node has moved to another server".into(),
                    () = lost.cancelled() => {
                        pause = RETRY.0;
                        "the connection was lost".into()
                    }
                },
            };
            self.health.disconnected(fault);
            stop.run_until_cancelled(sleep(pause)).await;
            pause = (pause * 2).min(RETRY.1);
        }
    }

    async fn serve(self: &Arc<Self>, client: &Client, answers_requests: bool) -> Result<Infallible, Fault> {
        if let Some(cluster) = self.registry.cluster() {
            return self.serve_as_node(cluster, client, answers_requests).await;
        }
        let keeper = client.server_info().jetstream.then(|| Keeper::new(self, client));
        if let Some(keeper) = &keeper {
            keeper.check_for_rival().await?;
        }
        let requests = if answers_requests { Some(requests::subscribe(self, client).await?) } else { None };
        self.health.connected(keeper.as_ref().map(|_| self.subjects.stream.clone()));
        let events = async {
            match &keeper {
                Some(keeper) => keeper.run().await,
                None => plain::run(self, client).await,
            }
        };
        tokio::select! {
            ended = events => ended,
            ended = self.beat(client) => ended,
            Some(ended) = futures_util::future::OptionFuture::from(requests) => ended,
        }
    }

    async fn beat(&self, client: &Client) -> Result<Infallible, Fault> {
        let mut seconds = tokio::time::interval(HEARTBEAT);
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            seconds.tick().await;
            let beat = Heartbeat { history: self.registry.history().into(), revision: self.registry.revision() };
            client.publish(self.subjects.head.clone(), serde_json::to_vec(&beat)?.into()).await?;
        }
    }

    /// Ends once the daemon is stopping and its last events are out.
    async fn finish(&self, client: &Client, stop: &CancellationToken) {
        stop.cancelled().await;
        let sent = async {
            if self.registry.cluster().is_none_or(|cluster| *cluster.delivers.borrow()) {
                self.health.wait_for(self.registry.revision()).await;
            }
            client.flush().await
        };
        if !matches!(timeout(STOP_TIMEOUT, sent).await, Ok(Ok(()))) {
            tracing::warn!(target: LOG_TARGET, "stopping before NATS has every event");
        }
    }
}
