//! The task that keeps the copy fresh.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, stream};
use reqwest::{Method, Response};
use sse_stream::SseByteStream;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::copy::Coverage;
use super::notifications::Notifications;
use super::snapshot::{Changes, Link};
use super::transport::unexpected;
use super::{Shared, timed_out};
use crate::api::consumers::KEEP_ALIVE;
use crate::client::causes;
use crate::model::{Code, Error, Result};

/// A connection that carries nothing for this long is dead.
const SILENCE: Duration = KEEP_ALIVE.saturating_mul(5);
const RETRY: [Duration; 2] = [Duration::from_millis(50), Duration::from_secs(2)];

pub async fn run(shared: Arc<Shared>, notifications: Option<Notifications>) {
    let follow = async {
        match &notifications {
            Some(notifications) => tokio::join!(notifications.listen(), follow(&shared, Some(notifications))).1,
            None => follow(&shared, None).await,
        }
    };
    // Boxed, as NATS makes it large.
    shared.stop.run_until_cancelled(Box::pin(follow)).await;
    shared.copy.close();
}

async fn follow(shared: &Shared, notifications: Option<&Notifications>) {
    let mut pause = RETRY[0];
    loop {
        // The coverage takes in all that has asked for a new one so far.
        shared.copy.resubscribe.notified().now_or_never();
        let coverage = shared.copy.coverage();
        let followed = match notifications {
            Some(notifications) => refresh(shared, &coverage, notifications).await,
            None => subscribe(shared, &coverage).await,
        };
        if let Err(error) = followed {
            pause = if shared.copy.current().is_connected() { RETRY[0] } else { RETRY[1].min(pause * 2) };
            shared.copy.fail(error);
            // Spread out, so that a daemon that comes back is not met by all its consumers at once.
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }
}

/// Ends when reads have added wants. Subscribing costs by the number of wants, so the wait grows with it.
fn outgrown<'a>(shared: &'a Shared, coverage: &Coverage) -> impl Future<Output = ()> + use<'a> {
    let earliest = Instant::now() + Duration::from_millis(10 + coverage.request.wants.len() as u64);
    async move {
        shared.copy.resubscribe.notified().await;
        sleep_until(earliest).await;
    }
}

fn lost(cause: &str) -> Error {
    Error::new(Code::Unreachable, format!("the connection to promptd was lost: {cause}"))
}

async fn next_chunk(mut response: Response) -> Result<Option<(Bytes, Response)>> {
    let chunk = timeout(SILENCE, response.chunk()).await.map_err(|_| timed_out(SILENCE))?;
    Ok(chunk.map_err(|error| lost(&causes(&error.without_url())))?.map(|chunk| (chunk, response)))
}

/// Applies the daemon's stream, until a new subscription is needed.
async fn subscribe(shared: &Shared, coverage: &Coverage) -> Result<()> {
    let request = shared.remote.request(Method::POST, &["v1", "subscribe"]).json(&coverage.request);
    let response = shared.within(Duration::ZERO, shared.remote.send(request)).await?;
    let link = Link::to(&shared.remote);
    let chunks = stream::try_unfold(response, next_chunk);
    let mut events = SseByteStream::new(chunks).boxed();
    let mut outgrown = pin!(outgrown(shared, coverage));
    let mut is_first = true;
    loop {
        let event = tokio::select! {
            biased;
            () = &mut outgrown, if !is_first => return Ok(()),
            event = events.next() => event,
        };
        let event = match event {
            Some(Ok(event)) => event,
            Some(Err(sse_stream::Error::Body(cause))) => {
                return Err(cause.downcast().map_or_else(unexpected, |it| *it));
            }
            Some(Err(error)) => return Err(unexpected(error)),
            None if is_first => return Err(lost("the daemon sent nothing")),
            // The daemon is stopping or cut off, or the token has ended. The next request learns which.
            None => return sleep(RETRY[0] / 5).map(Ok).await,
        };
        let Some(data) = event.data else { continue };
        let changes = Changes::new(serde_json::from_str(&data).map_err(unexpected)?, &coverage.request.wants)?;
        shared.remote.saw(&changes.place);
        if !shared.copy.advance(coverage, changes, link.clone(), std::mem::take(&mut is_first)) {
            return Ok(());
        }
    }
}

/// Asks once for what has changed, then waits for a reason to ask again.
async fn refresh(shared: &Shared, coverage: &Coverage, notifications: &Notifications) -> Result<()> {
    let heard = notifications.subscribe();
    let update = shared.within(Duration::ZERO, shared.remote.post("refresh", &coverage.request)).await?;
    let changes = Changes::new(update, &coverage.request.wants)?;
    let place = changes.place.clone();
    shared.copy.advance(coverage, changes, Link::to(&shared.remote), true);
    if notifications.take_if_ahead_of(&place) {
        return sleep(RETRY[0]).map(Ok).await;
    }
    tokio::select! {
        () = outgrown(shared, coverage) => {}
        () = heard.other_than(&place) => {}
    }
    Ok(())
}
