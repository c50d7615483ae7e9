//! The log as a stream: followed as server-sent events, exported as a file, or backed up.

mod backup;
mod export;

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future, stream};

use super::http::{Input, Operation, Output, Query, Received, Routes, admit_feed};
use crate::api::audit::{EventFilter, FollowEvents};
use crate::api::{CommitView, Cursor};
use crate::model::Result;
use crate::query::{Filter, Reader};

/// Writing more than this many takes long enough that other requests should go on meanwhile.
const MANY_EVENTS: usize = 1000;

pub fn add(routes: &mut Routes) {
    backup::add(routes);
    export::add(routes);
    let stop = routes.stop.clone();
    routes.add("GET /v1/watch", "Follow the log", move |registry, call, (Query(request), LastEventId(last))| {
        let stop = stop.clone();
        let FollowEvents { after, filter } = request;
        async move {
            let (filter, after) = start(registry.reader(&call)?, last.or(after), filter)?;
            let commits = registry.clone().follow(call.identity(), filter, after);
            // Some clients and proxies show no headers until the body starts.
            let opening = Event::default().comment(format!("after {}", registry.cursor(after)));
            // On an error the stream just ends. The client reconnects, and that request gets the cause.
            let commits = admit_feed(commits)?.scan((), |(), commit| future::ready(commit.ok().map(|it| event(&it))));
            Ok(Feed(stream::iter([opening]).chain(commits).take_until(stop.cancelled_owned()).boxed()))
        }
    });
}

/// The filter, and the revision after which the feed starts.
fn start(reader: Reader, after: Option<Cursor>, filter: EventFilter) -> Result<(Filter, u64)> {
    let default = if filter.since.is_some() { 0 } else { reader.revision() };
    let after = after.map_or(Ok(default), |cursor| reader.place_of(&cursor))?;
    let filter = Filter::new(reader, filter)?;
    let first = reader.span(&filter)?.start;
    Ok((filter, after.max(first - 1)))
}

fn event(commit: &CommitView) -> Event {
    let write =
        || Event::default().id(commit.cursor().to_string()).json_data(commit).expect("a commit has only string keys");
    if commit.events.len() > MANY_EVENTS { tokio::task::block_in_place(write) } else { write() }
}

struct LastEventId(Option<Cursor>);

impl Input for LastEventId {
    fn read(request: &Received) -> Result<Self> {
        let header = request.parts.headers.get("last-event-id");
        header.map(|value| String::from_utf8_lossy(value.as_bytes()).parse()).transpose().map(Self)
    }

    fn describe(operation: &mut Operation) {
        operation.header("Last-Event-ID", "The id of the last event that arrived.");
    }
}

struct Feed(BoxStream<'static, Event>);

impl Output for Feed {
    fn write(self) -> Response {
        Sse::new(self.0.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
    }

    fn describe(operation: &mut Operation) {
        operation.answer_as::<CommitView>(
            "200",
            "text/event-stream",
            "One event for each commit, with this as its data",
        );
    }
}
