//! Which node gets a request, and when the next one does.
//!
//! The node that answered last is asked first. A slow try is not given up when the next begins, so a node that is
//! merely busy is never mistaken for a dead one. A write reaches a second node only with an idempotency key.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use reqwest::header::HeaderValue;
use reqwest::{Method, Request, Response};

use super::Remote;
use super::node::{Attempt, Delivery};
use crate::api::Render;
use crate::api::freshness::MIN_REVISION;
use crate::model::{Code, Error, Result};

/// A write waits this many times as long as a read before it also goes to the next node.
const WRITE_PATIENCE: u32 = 4;

/// What it takes to send a request to a second node when the first may have done it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Freely,
    WithKey,
    Never,
}

impl Repeat {
    /// A render with a budget may have a model condense the conversation, and each node that got it would pay for that.
    pub fn of_render(request: &Render) -> Self {
        if request.budget.is_some() { Self::Never } else { Self::Freely }
    }

    fn of(method: &Method, route: &str) -> Self {
        let mut segments = route.split('/').skip(1);
        match (method.as_str(), segments.next().unwrap_or_default(), segments.next().unwrap_or_default()) {
            ("GET", ..) | (_, "v1", "render" | "batch" | "refresh" | "subscribe" | "consumers") => Self::Freely,
            // The answer holds a secret that a repeat does not show.
            ("POST", "v1", "tokens") | ("PUT" | "PATCH", "v1", "webhooks") => Self::Never,
            // These ignore a key, or use what only one node holds.
            (_, "v1", "run" | "erasures" | "reload" | "push" | "push-parts") | (_, "mcp", _) => Self::Never,
            _ => Self::WithKey,
        }
    }

    /// Whether no other node need be asked.
    fn is_settled_by(self, attempt: &Attempt) -> bool {
        match self {
            Self::Never => matches!(attempt.delivery, Delivery::Answered | Delivery::Unknown),
            Self::WithKey if attempt.result.is_ok() => true,
            _ => attempt.delivery == Delivery::Answered && attempt.cut_off.is_none(),
        }
    }

    /// Of tries that settled nothing, the greatest is reported. That a write may have landed must not be hidden.
    fn worth(self, attempt: &Attempt) -> impl Ord + use<> {
        let may_have_landed = self != Self::Freely && attempt.delivery == Delivery::Unknown;
        (may_have_landed, attempt.delivery, attempt.cursor.as_ref().map(|cursor| cursor.revision))
    }
}

impl Remote {
    pub(super) async fn deliver(&self, mut request: Request, repeat: Option<Repeat>) -> Result<Response> {
        if self.nodes.len() == 1 {
            return self.accept(0, self.nodes[0].attempt(self.stamped(request)).await);
        }
        let repeat = repeat.unwrap_or_else(|| Repeat::of(request.method(), self.route_of(&request)));
        if repeat != Repeat::Freely {
            self.find_live_node().await?;
        }
        if repeat == Repeat::WithKey {
            let random = || getrandom::u64().expect("the system has random numbers");
            let key = HeaderValue::try_from(format!("{:016x}{:016x}", random(), random())).expect("it is hex");
            request.headers_mut().entry("idempotency-key").or_insert(key);
        }
        self.try_each(&request, repeat).await
    }

    /// Keeps a write from a node that hangs or is cut off, where its outcome would stay unknown.
    async fn find_live_node(&self) -> Result<()> {
        let probe = self.request(Method::GET, &["readyz"]).build().expect("it has no body");
        match self.try_each(&probe, Repeat::Freely).await {
            Err(error) if matches!(error.code, Code::Unreachable | Code::Behind) => Err(error),
            _ => Ok(()),
        }
    }

    async fn try_each(&self, request: &Request, repeat: Repeat) -> Result<Response> {
        let first = self.memory().node;
        let count = self.nodes.len();
        let mut untried = (first..first + count).map(|index| index % count);
        let mut running = FuturesUnordered::new();
        let mut failed = Vec::<(usize, Attempt)>::new();
        let try_at =
            |index: usize| async move { (index, self.nodes[index].attempt(self.addressed(request, index)).await) };
        loop {
            running.extend(untried.next().map(try_at));
            // A stale answer is better than waiting for a node that hangs.
            let can_do_without = failed.iter().any(|(_, attempt)| attempt.delivery == Delivery::Answered);
            let patience = match repeat {
                Repeat::Freely if untried.len() > 0 || can_do_without => self.patience,
                Repeat::WithKey if untried.len() > 0 => self.patience * WRITE_PATIENCE,
                _ => Duration::MAX,
            };
            match tokio::time::timeout(patience, running.next()).await {
                Ok(Some((index, attempt))) if repeat.is_settled_by(&attempt) => return self.accept(index, attempt),
                Ok(Some(tried)) => failed.push(tried),
                Err(_) if untried.len() > 0 => {}
                Ok(None) | Err(_) => break,
            }
        }
        let silences =
            failed.iter().map(|(_, it)| it.result.as_ref().err().filter(|error| error.code == Code::Unreachable));
        if let Some(all) = silences.map(|error| Some(error?.message.as_str())).collect::<Option<Vec<_>>>() {
            return Err(Error::new(Code::Unreachable, all.join("; ")));
        }
        // Of equals it takes the last, so the order is turned round to stay with the present node.
        let best = failed.into_iter().rev().max_by_key(|(_, attempt)| repeat.worth(attempt));
        let (index, attempt) = best.expect("there is a node");
        self.accept(index, attempt)
    }

    /// Requests are made for the first node.
    fn route_of<'a>(&self, request: &'a Request) -> &'a str {
        request.url().path().strip_prefix(self.nodes[0].base()).unwrap_or_default()
    }

    fn addressed(&self, request: &Request, index: usize) -> Request {
        let node = &self.nodes[index];
        let mut copy = request.try_clone().expect("no body is a stream");
        *copy.url_mut() = node.url.clone();
        copy.url_mut().set_path(&format!("{}{}", node.base(), self.route_of(request)));
        copy.url_mut().set_query(request.url().query());
        self.stamped(copy)
    }

    fn stamped(&self, mut request: Request) -> Request {
        let seen = self.memory().seen.to_string();
        request.headers_mut().insert(MIN_REVISION, seen.try_into().expect("it holds only ids and numbers"));
        request
    }
}
