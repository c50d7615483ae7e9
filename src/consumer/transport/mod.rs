//! Calling a daemon, or the nodes of a cluster, over HTTP.

mod failover;
mod node;
mod seen;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, future};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sse_stream::SseByteStream;

use crate::api::audit::{EventFilter, FollowEvents};
use crate::api::{CommitView, Cursor};
use crate::client::causes;
use crate::model::{Code, Error, ErrorKind, Object, Result};
use node::{Attempt, Node};

pub use failover::Repeat;
pub use seen::Seen;

/// How long a read waits for one node before it also asks the next.
const PATIENCE: Duration = Duration::from_millis(500);

/// No answer is from an older revision of a history than one that it, or a clone of it, had before it asked.
#[derive(Clone)]
pub struct Remote {
    nodes: Arc<[Node]>,
    patience: Duration,
    memory: Arc<Mutex<Memory>>,
    observer: Option<Arc<dyn Observer>>,
}

#[derive(Default)]
struct Memory {
    seen: Seen,
    /// The one that answered last. The other fields describe that answer.
    node: usize,
    is_clustered: bool,
    cut_off: Option<Error>,
}

/// Hears what the nodes of a cluster say of themselves.
pub trait Observer: Send + Sync {
    /// The caller is about to see this place, and has seen none as new.
    fn reached(&self, place: &Cursor);
    /// An answer may be old, for this reason.
    fn cut_off(&self, cause: &Error);
}

impl Remote {
    /// `addresses` is one, or those of a cluster's nodes joined by commas.
    pub fn new(addresses: &str, token: &str) -> Result<Self> {
        Self::trusting(addresses, token, None)
    }

    /// As `new`. The authorities in `ca_file`, which is PEM, take the place of the system's.
    pub fn trusting(addresses: &str, token: &str, ca_file: Option<&Path>) -> Result<Self> {
        let nodes = Node::all(addresses, token, ca_file)?.into();
        Ok(Self { nodes, patience: PATIENCE, memory: Arc::default(), observer: None })
    }

    /// For a caller that gives up after `limit`: every node gets its turn by then.
    pub fn within(self, limit: Duration) -> Self {
        Self { patience: PATIENCE.min(limit / (self.nodes.len() as u32 + 1)), ..self }
    }

    /// Goes on from what an earlier process has seen.
    pub fn resuming(self, seen: Seen, observer: impl Observer + 'static) -> Self {
        self.memory().seen = seen;
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Not `parking_lot`'s, whose state a `fork` would share. No code that can panic runs under it.
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes a place that came in a feed or a file, and not in an answer's header.
    pub fn saw(&self, place: &Cursor) {
        let mut memory = self.memory();
        let is_news = memory.seen.raise(place) && memory.is_clustered;
        drop(memory);
        self.observer.iter().filter(|_| is_news).for_each(|observer| observer.reached(place));
    }

    /// Why the last answer may be old, if its node was cut off from its cluster.
    pub fn cut_off(&self) -> Option<Error> {
        self.memory().cut_off.clone()
    }

    fn accept(&self, node: usize, Attempt { result, cursor, cut_off, .. }: Attempt) -> Result<Response> {
        self.observer.iter().zip(&cut_off).for_each(|(observer, cause)| observer.cut_off(cause));
        let mut memory = self.memory();
        memory.node = node;
        memory.is_clustered = cursor.is_some();
        memory.cut_off = cut_off;
        drop(memory);
        cursor.inspect(|place| self.saw(place));
        result
    }

    /// The root of the node that answered last.
    pub fn address(&self) -> Url {
        let mut url = self.nodes[self.memory().node].url.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().push("");
        url
    }

    /// `segments` are escaped, so an id cannot change the route.
    pub fn request(&self, method: Method, segments: &[&str]) -> RequestBuilder {
        let mut url = self.nodes[0].url.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(segments);
        self.nodes[0].http.request(method, url)
    }

    /// Sends a request. An answer that is not a success becomes the daemon's own error.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        self.send_as(request, None).await
    }

    /// As `send`. `repeat` is for a request whose route does not tell whether it is safe to repeat.
    pub async fn send_as(&self, request: RequestBuilder, repeat: Option<Repeat>) -> Result<Response> {
        let invalid = |error: reqwest::Error| {
            Error::new(Code::InvalidRequest, causes(&error.without_url())).with_kind(ErrorKind::Malformed)
        };
        Box::pin(self.deliver(request.build().map_err(invalid)?, repeat)).await
    }

    pub async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        read_json(self.send(request).await?).await
    }

    /// `GET /v1/{route}`.
    pub async fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        self.fetch(self.request(Method::GET, &["v1", route]).query(query)).await
    }

    /// `POST /v1/{route}`.
    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.fetch(self.request(Method::POST, &["v1", route]).json(body)).await
    }

    /// As `post`, for a body that decides whether it is safe to repeat.
    pub async fn post_as<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize, repeat: Repeat) -> Result<T> {
        read_json(self.send_as(self.request(Method::POST, &["v1", route]).json(body), Some(repeat)).await?).await
    }

    /// The items of `GET /v1/{route}`, page after page until there are `enough` or no more.
    pub async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &impl Serialize,
        enough: usize,
    ) -> Result<Vec<T>> {
        let mut query = json!(query);
        let mut items = Vec::new();
        loop {
            let mut page: Object = self.get(route, &query).await?;
            let mut take = |key| page.swap_remove(key).unwrap_or_default();
            items.extend(serde_json::from_value::<Vec<T>>(take(route)).map_err(unexpected)?);
            match take("next") {
                next if next == Value::Null || items.len() >= enough => return Ok(items),
                next => query["after"] = next,
            }
        }
    }

    /// The commits past `after`, until the connection ends. To go on, call it with the last one's place.
    pub async fn watch(&self, after: &Cursor) -> Result<BoxStream<'_, Result<CommitView>>> {
        self.watch_where(after, EventFilter::default()).await
    }

    /// As `watch`, with only the events that pass `filter`.
    pub async fn watch_where(&self, after: &Cursor, filter: EventFilter) -> Result<BoxStream<'_, Result<CommitView>>> {
        let query = FollowEvents { after: Some(after.clone()), filter };
        let request = self.request(Method::GET, &["v1", "watch"]).query(&query);
        let events = SseByteStream::new(self.send(request).await?.bytes_stream());
        let data = events.scan((), |(), event| future::ready(event.ok())).filter_map(|event| future::ready(event.data));
        let commits = data.map(|data| serde_json::from_str::<CommitView>(&data).map_err(unexpected));
        Ok(commits.inspect_ok(|commit| self.saw(&commit.cursor())).boxed())
    }
}

pub async fn read_json<T: DeserializeOwned>(response: Response) -> Result<T> {
    let url = response.url().clone();
    response.json().await.map_err(|error| node::unreachable(&url, error))
}

pub fn unexpected(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::UnexpectedAnswer, format!("cannot read the answer of promptd: {cause}"))
}
