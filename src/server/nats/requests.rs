//! Request-reply: resolve and render, with the answers and problems of HTTP.

use std::convert::Infallible;
use std::sync::Arc;

use async_nats::{Client, HeaderMap, Message, Subject};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::{Edge, Fault, LOG_TARGET};
use crate::api::freshness::MIN_REVISION;
use crate::model::{Code, Error, Problem, Result, json, limits};
use crate::registry::Call;

/// Requests that are worked on at once, each of which may hold a whole answer.
const RUNNING: usize = 32;
/// The bytes of requests that have no answer yet. Each counts as at least `LEAST_BYTES`.
const WAITING_BYTES: usize = 64 << 20;
const LEAST_BYTES: usize = 32 << 10;
/// The server's limit on a message counts its headers.
const HEADER_BYTES: usize = 160;

struct Responder {
    edge: Arc<Edge>,
    client: Client,
    running: Semaphore,
}

/// Subscribes now, and gives the future that answers. Dropping that ends the requests in progress.
pub async fn subscribe(
    edge: &Arc<Edge>,
    client: &Client,
) -> Result<impl Future<Output = Result<Infallible, Fault>>, Fault> {
    // In a queue, so that of the nodes of a cluster only one answers.
    let mut requests = client.queue_subscribe(edge.subjects.all_requests(), "promptd".into()).await?;
    let responder =
        Arc::new(Responder { edge: edge.clone(), client: client.clone(), running: Semaphore::new(RUNNING) });
    Ok(async move {
        let room = Arc::new(Semaphore::new(WAITING_BYTES));
        let mut tasks = JoinSet::new();
        loop {
            let request = requests.next().await.ok_or("the connection was lost")?;
            while tasks.try_join_next().is_some() {}
            let Some(reply) = request.reply.clone().filter(|reply| edge.subjects.may_reply_to(reply)) else {
                edge.health.answered(400);
                continue;
            };
            match room.clone().try_acquire_many_owned(request.length.clamp(LEAST_BYTES, WAITING_BYTES) as u32) {
                Ok(share) => {
                    let responder = responder.clone();
                    tasks.spawn(async move {
                        responder.answer(&request, reply).await;
                        drop(share);
                    });
                }
                Err(_) => {
                    let busy = Error::busy("too many requests over NATS are already waiting; try again");
                    responder.send(reply, edge.registry.revision(), Err(busy)).await;
                }
            }
        }
    })
}

/// NATS leaves the case of a header's name as the caller wrote it.
fn header<'a>(request: &'a Message, wanted: &str) -> Option<&'a str> {
    let mut headers = request.headers.iter().flat_map(HeaderMap::iter);
    let (_, values) = headers.find(|(name, _)| AsRef::<str>::as_ref(name).eq_ignore_ascii_case(wanted))?;
    Some(values.first()?.as_str())
}

impl Responder {
    async fn answer(&self, request: &Message, reply: Subject) {
        let registry = &self.edge.registry;
        if let Some(wanted) = header(request, MIN_REVISION)
            && let Err(error) = registry.reach(wanted.as_bytes()).await
        {
            return self.send(reply, registry.revision(), Err(error)).await;
        }
        let _turn = self.running.acquire().await;
        match registry.authenticate_header(header(request, "authorization")) {
            Ok(call) => self.send(reply, call.revision(), self.call(&call, request).await).await,
            Err(error) => self.send(reply, self.edge.registry.revision(), Err(error)).await,
        }
    }

    async fn call(&self, call: &Call, request: &Message) -> Result<Bytes> {
        limits::check_size("the request", request.payload.len(), limits::REQUEST_BYTES)?;
        let renderer = &self.edge.renderer;
        match request.subject.rsplit('.').next() {
            Some("resolve") => Ok(renderer.resolve(call, &json::parse(&request.payload)?)?.json),
            Some("render") => Ok(renderer.render(call, json::parse(&request.payload)?).await?.into_json().into()),
            _ => Err(Error::new(Code::NoRoute, "only `resolve` and `render` are served over NATS")),
        }
    }

    async fn send(&self, reply: Subject, revision: u64, answer: Result<Bytes>) {
        let problem = |error: Error| {
            let json = serde_json::to_vec(&Problem::from(&error)).expect("a problem has only string keys");
            (error.kind.status(), Bytes::from(json))
        };
        let (mut status, mut body) = answer.map_or_else(problem, |json| (200, json));
        let limit = self.client.max_payload();
        if body.len() + HEADER_BYTES > limit {
            let bytes = body.len() + HEADER_BYTES;
            let limit = limits::Size(limit);
            let error = Error::too_large(format!("the answer needs {bytes} bytes; the NATS server's limit is {limit}"));
            (status, body) = problem(error.hint("ask over HTTP, or raise the server's max_payload"));
        }
        let mut headers = HeaderMap::new();
        headers.insert("Promptd-Status", status.to_string());
        headers.insert("Promptd-Revision", revision.to_string());
        if let Some(age) = self.edge.registry.staleness() {
            headers.insert("Promptd-Stale", age.as_secs().to_string());
        }
        headers.insert("Content-Type", if status == 200 { "application/json" } else { "application/problem+json" });
        self.edge.health.answered(status);
        if let Err(error) = self.client.publish_with_headers(reply, headers, body).await {
            tracing::debug!(target: LOG_TARGET, %error, "an answer could not be sent");
        }
    }
}
