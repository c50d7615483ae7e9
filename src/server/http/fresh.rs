//! Requests with `Promptd-Min-Revision`. No other request pays for any of this.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Request};
use axum::response::Response;
use futures_util::StreamExt;

use super::{Operation, REVISION, problem};
use crate::api::freshness;
use crate::registry::{Contact, Registry};

pub static MIN_REVISION: HeaderName = HeaderName::from_static(freshness::MIN_REVISION);

/// The routes whose answers never end. A silent feed looks current, so one on a node that is cut off is ended, and
/// its client looks for a better node.
const FEEDS: [&str; 2] = ["/v1/watch", "/v1/subscribe"];
const CHECK: Duration = Duration::from_secs(1);
/// How long a feed lasts that began on a node that was cut off already.
const STALE_FEED: Duration = Duration::from_secs(5);

pub fn describe(operation: &mut Operation) {
    operation.header(
        "Promptd-Min-Revision",
        "Answer from this revision or a later one: `REVISION`, or `HISTORY:REVISION`, which another history ignores. \
        A node that lacks it for a second answers 503 `behind`. A node of a cluster adds `Promptd-Cursor` to its \
        answer, to be sent here next time. A node that is cut off adds `Promptd-Stale`, in seconds, to every answer.",
    );
    // These refusals come before the route, so they are problems in the other APIs too.
    operation.problems();
}

pub async fn answer<B, F: Future<Output = Response>>(
    registry: Arc<Registry>,
    request: Request<B>,
    route: impl FnOnce(Request<B>) -> F,
) -> Response {
    let is_feed = FEEDS.contains(&request.uri().path());
    let values: Vec<_> = request.headers().get_all(&MIN_REVISION).iter().map(HeaderValue::as_bytes).collect();
    let mut response = match registry.reach(&values.join(&b',')).await {
        Ok(()) => route(request).await,
        Err(error) => problem(&error),
    };
    // Taken last, so that it covers all that the answer shows or wrote.
    let revision = registry.revision();
    let contact = registry.contact();
    let headers = response.headers_mut();
    headers.entry(REVISION).or_insert(revision.into());
    if contact == Contact::Alone {
        return response;
    }
    if let Ok(cursor) = registry.cursor(revision).to_string().try_into() {
        headers.insert(freshness::CURSOR, cursor);
    }

    if !is_feed || !response.status().is_success() {
        return response;
    }
    response.map(|feed| Body::from_stream(feed.into_data_stream().take_until(outdated(registry, contact))))
}

async fn outdated(registry: Arc<Registry>, at_first: Contact) {
    if at_first != Contact::InTouch {
        return tokio::time::sleep(STALE_FEED).await;
    }
    while registry.contact() == Contact::InTouch {
        tokio::time::sleep(CHECK).await;
    }
}
