//! `/v1/watch`: the log as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future, stream};

use super::budget::admit_feed;
use super::{Input, Operation, Output, Query, Received, Routes};
use crate::api::audit::FollowEvents;
use crate::api::{CommitView, Cursor};
use crate::model::Result;

pub fn add(routes: &mut Routes) {
    let stop = routes.stop.clone();
    routes.add("GET /v1/watch", "Follow the log", move |registry, call, (Query(request), LastEventId(last))| {
        let stop = stop.clone();
        let FollowEvents { after, filter } = request;
        async move {
            let (after, commits) = registry.clone().watch(&call, FollowEvents { after: last.or(after), filter })?;
            // Some clients and proxies show no headers until the body starts.
            let start = Event::default().comment(format!("after {}", registry.cursor(after)));
            // On an error the stream just ends. The client reconnects, and that request gets the cause.
            let commits = admit_feed(commits)?.scan((), |(), commit| future::ready(commit.ok().map(|it| event(&it))));
            Ok(Feed(stream::iter([start]).chain(commits).take_until(stop.cancelled_owned()).boxed()))
        }
    });
}

fn event(commit: &CommitView) -> Event {
    Event::default().id(commit.cursor().to_string()).json_data(commit).expect("a commit has only string keys")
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
