//! Events for plain subscribers, when no stream can store them: each at most once, in order.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_nats::{Client, HeaderMap};

use super::outbox::Batch;
use super::{Edge, Fault};

/// After a server restart, subscribers need this long to come back: most clients try every two seconds.
const SUBSCRIBERS_RETURN: Duration = Duration::from_secs(3);

/// For a server without JetStream.
pub async fn run(edge: &Arc<Edge>, client: &Client) -> Result<Infallible, Fault> {
    edge.health.reached(edge.told.load(Relaxed));
    if edge.health.failures.get() > 0 && edge.told.load(Relaxed) < edge.registry.revision() {
        tokio::time::sleep(SUBSCRIBERS_RETURN).await;
    }
    loop {
        let batch = edge.next_batch(edge.told.load(Relaxed), client.max_payload()).await?;
        send(edge, client, batch, &HeaderMap::new()).await?;
        edge.health.reached(edge.told.load(Relaxed));
    }
}

pub async fn send(edge: &Edge, client: &Client, batch: Batch, headers: &HeaderMap) -> Result<(), Fault> {
    for event in batch.events {
        // Before the send, so that a connection lost within a commit repeats none of it.
        edge.told.fetch_max(event.revision, Relaxed);
        client.publish_with_headers(event.subject, headers.clone(), event.payload).await?;
        edge.health.events.inc();
    }
    edge.told.fetch_max(batch.through, Relaxed);
    Ok(())
}
