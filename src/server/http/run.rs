//! `/v1/run`, whole or as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Json, Operation, Output, Routes};
use crate::api::{Delta, Ran, Render, Run};
use crate::model::{Problem, Result};
use crate::registry::{Call, Registry};

/// A failure before the first text gets its own status. After this long the events start anyway, so that their
/// comments keep a proxy or client from giving up on a model that thinks first.
const STATUS_WAIT: Duration = Duration::from_secs(10);

pub fn add(routes: &mut Routes) {
    routes.add(
        "POST /v1/run",
        "Run a reference or a draft on its model",
        |registry, call, Json(Run { render, stream })| async move {
            match stream {
                true => streamed(registry, call, render).await,
                false => registry.run(&call, render, None).await.map(|ran| Answered::Whole(Box::new(ran))),
            }
        },
    );
}

enum Answered {
    Whole(Box<Ran>),
    Events(BoxStream<'static, Event>),
}

fn event(name: &str, data: impl serde::Serialize) -> Event {
    Event::default().event(name).json_data(data).expect("answers have only string keys")
}

async fn streamed(registry: Arc<Registry>, call: Call, request: Render) -> Result<Answered> {
    // The limit on a reply bounds this queue. In a task of its own, the run keeps its deadline however slowly
    // the caller reads.
    let (sender, mut events) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let on_text = |text: &str| drop(sender.send(Ok(event("delta", Delta { text: text.into() }))));
        tokio::select! {
            ran = registry.run(&call, request, Some(&on_text)) => drop(sender.send(ran.map(|ran| event("done", ran)))),
            () = sender.closed() => {}
        }
    });
    let first = tokio::time::timeout(STATUS_WAIT, events.recv()).await.ok().flatten().transpose()?;
    let rest = stream::poll_fn(move |context| events.poll_recv(context))
        .map(|next| next.unwrap_or_else(|error| event("error", Problem::from(&error))));
    Ok(Answered::Events(stream::iter(first).chain(rest).boxed()))
}

impl Output for Answered {
    fn write(self) -> Response {
        match self {
            Self::Whole(ran) => Json(ran).write(),
            Self::Events(events) => {
                Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
            }
        }
    }

    fn describe(operation: &mut Operation) {
        operation.answer::<Ran>(200, "The answer. With `stream` it is the data of the last server-sent event, `done`.");
    }
}
