//! Keeps the JetStream stream a copy of the log's public events: each once, in order.
//!
//! `align` finds where the stream ends, and empties it unless it is a true start of the log. `fill` appends
//! from there until anything is not as expected. Every fault is mended by doing both again.

mod fill;
mod mark;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::header::NATS_EXPECTED_STREAM;
use async_nats::jetstream::stream::{Config, RawMessageErrorKind, RetentionPolicy, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{Client, HeaderMap};
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::{Edge, Fault, HEARTBEAT, LOG_TARGET, plain};

pub use mark::Mark;

/// For JetStream to answer a request or acknowledge an event.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(2);
/// Between looks at the stream, and between attempts that keep failing.
const CHECK: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// One failure is usual, as when the stream is deleted. With this many in a row it counts as out of order.
const STRIKES: u32 = 2;
/// How often a node looks again, before it believes that the stream ends where the log does not.
const DOUBTS: u32 = 15;
/// Nothing rests on this window, and the server keeps every id of it in memory.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(5);

/// Another running registry owns the stream.
#[derive(Debug)]
struct Rival;

impl std::fmt::Display for Rival {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("another running registry uses this prefix; give one of them its own --nats-prefix")
    }
}

impl std::error::Error for Rival {}

pub struct Keeper<'a> {
    edge: &'a Arc<Edge>,
    client: &'a Client,
    jetstream: Context,
    /// Failures since the stream last worked.
    strikes: watch::Sender<u32>,
    /// Looks at its last message since it last worked.
    doubts: AtomicU32,
}

/// Whether an operator has told the stream to drop messages. Then a missing one is no fault.
fn drops_messages(config: &Config) -> bool {
    [config.max_messages, config.max_bytes, config.max_messages_per_subject].iter().any(|limit| *limit > 0)
        || !config.max_age.is_zero()
        || config.retention != RetentionPolicy::Limits
}

impl<'a> Keeper<'a> {
    pub fn new(edge: &'a Arc<Edge>, client: &'a Client) -> Self {
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(ANSWER_TIMEOUT);
        Self { edge, client, jetstream, strikes: watch::Sender::new(0), doubts: AtomicU32::new(0) }
    }

    /// Comes before the first heartbeat or answer, which would confuse the other registry's clients.
    pub async fn check_for_rival(&self) -> Result<(), Fault> {
        match self.align().await {
            Err(fault) if fault.is::<Rival>() => return Err(fault),
            Err(_) => self.strikes.send_modify(|strikes| *strikes += 1),
            Ok(_) => {}
        }
        Ok(())
    }

    pub async fn run(&self) -> Result<Infallible, Fault> {
        tokio::select! {
            ended = self.keep() => ended,
            ended = self.bypass() => ended,
        }
    }

    async fn keep(&self) -> Result<Infallible, Fault> {
        loop {
            let Err(fault) = async { self.fill(self.align().await?).await }.await;
            if fault.is::<Rival>() {
                return Err(fault);
            }
            self.strikes.send_modify(|strikes| *strikes = strikes.saturating_add(1));
            self.edge.health.failed(format!("stream {}: {fault}", self.edge.subjects.stream));
            // A server that is still deleting a stream also removes the folder of a new one of that name, which then
            // takes no message. Pausing makes that rare, and deleting it again mends it.
            if fault.to_string().contains("no such file or directory") {
                let _ = self.jetstream.delete_stream(&self.edge.subjects.stream).await;
            }
            let pause = if *self.strikes.borrow() >= STRIKES { CHECK } else { FIRST_PAUSE };
            sleep(pause).await;
        }
    }

    fn reached(&self, revision: u64) {
        self.edge.health.reached(revision);
        if let Some(cluster) = self.edge.registry.cluster() {
            cluster.deliveries.lock().events = revision;
        }
    }

    fn worked(&self) {
        self.doubts.store(0, Relaxed);
        if self.strikes.send_if_modified(|strikes| std::mem::take(strikes) > 0) {
            self.edge.health.recovered();
        }
    }

    /// While the stream is out of order, plain subscribers still get new events.
    async fn bypass(&self) -> Result<Infallible, Fault> {
        let mut strikes = self.strikes.subscribe();
        let mut headers = HeaderMap::new();
        // No stream can have this name, so none stores these out of turn.
        headers.insert(NATS_EXPECTED_STREAM, "*");
        loop {
            strikes.wait_for(|strikes| *strikes >= STRIKES).await?;
            let after = self.edge.told.load(Relaxed);
            let batch = self.edge.next_batch(after, self.client.max_payload()).await?;
            if *strikes.borrow() >= STRIKES && self.edge.told.load(Relaxed) == after {
                plain::send(self.edge, self.client, batch, &headers).await?;
            }
        }
    }

    /// Leaves the stream's last event in `Edge::stored`.
    async fn align(&self) -> Result<Stream, Fault> {
        let config = Config {
            name: self.edge.subjects.stream.clone(),
            description: Some("Events about prompts, kept by promptd as a copy of its log".into()),
            subjects: vec![self.edge.subjects.all_events()],
            duplicate_window: DUPLICATE_WINDOW,
            num_replicas: self.edge.registry.cluster().map_or(0, |cluster| cluster.replicas),
            ..Config::default()
        };
        let num_replicas = config.num_replicas;
        let mut stream = self.jetstream.get_or_create_stream(config).await?;
        // It is from before there was a cluster.
        if stream.cached_info().config.num_replicas < num_replicas {
            self.jetstream.update_stream(Config { num_replicas, ..stream.cached_info().config.clone() }).await?;
        }
        let mark = self.last_event(&stream).await?;
        if mark.is_none() && stream.cached_info().state.messages > 0 {
            tracing::warn!(target: LOG_TARGET, stream = self.edge.subjects.stream, "the stream is not a copy of this log; emptying it");
            stream.purge().await?;
            stream.info().await?;
        }
        let sequence = stream.cached_info().state.last_sequence;
        let mark = mark.unwrap_or(Mark { sequence, ..Mark::default() });
        let known = self.edge.stored.send_replace(mark.clone());
        if mark.count == 0 && (known.count > 0 || known.sequence != sequence) {
            tracing::info!(target: LOG_TARGET, stream = self.edge.subjects.stream, "filling the stream again from the first event");
            self.edge.health.refills.inc();
        }
        // The rest of the marked commit may be missing.
        self.reached(mark.revision.saturating_sub(1));
        Ok(stream)
    }

    /// `None` if the stream has to start from the first event.
    async fn last_event(&self, stream: &Stream) -> Result<Option<Mark>, Fault> {
        let state = &stream.cached_info().state;
        let may_drop = drops_messages(&stream.cached_info().config);
        let known = self.edge.stored.borrow().clone();
        let remembered = Some(known).filter(|known| may_drop && known.sequence == state.last_sequence);
        if state.messages == 0 {
            return Ok(remembered);
        }
        // In a cluster, this node or the stream's new leader may be a moment behind. That is no reason to empty it.
        let may_lag = self.edge.registry.cluster().is_some() && self.doubts.fetch_add(1, Relaxed) < DOUBTS;
        let message = match stream.get_raw_message(state.last_sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound && !may_lag => return Ok(remembered),
            message => message?,
        };
        let Some((history, mark)) = Mark::read(&message.headers) else { return Ok(None) };
        let registry = &self.edge.registry;
        if may_lag && history == registry.history() && mark.revision > registry.revision() {
            return Err("it has events of commits that this node does not have yet".into());
        }
        let is_ours = history == registry.history()
            && (1..=registry.revision()).contains(&mark.revision)
            && *mark.stamp == registry.inspect(|daemon| daemon.stamp(mark.revision))?;
        if !is_ours {
            // The connection has no echo, so any heartbeat is another daemon's. No other node of a cluster sends one.
            let mut beats = self.client.subscribe(self.edge.subjects.head.clone()).await?;
            return if timeout(HEARTBEAT * 2, beats.next()).await.is_ok() { Err(Rival.into()) } else { Ok(None) };
        }
        let is_whole = state.messages == mark.count && state.first_sequence + mark.count == mark.sequence + 1;
        Ok((mark.sequence == state.last_sequence && (is_whole || may_drop)).then_some(mark))
    }
}
