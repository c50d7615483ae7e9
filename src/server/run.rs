//! Running a version on its model: `/v1/run`, whole or as server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::http::{Json, Operation, Output, Routes};
use super::models::Called;
use super::providers::{OnText, Reply};
use super::renderer::{Filled, Renderer};
use crate::api::{Delta, Ran, Render, Run};
use crate::model::{Code, Error, Kind, Problem, Result};
use crate::query::Selected;
use crate::registry::Call;

/// A failure before the first text gets its own status. After this long the events start anyway, so that their
/// comments keep a proxy or client from giving up on a model that thinks first.
const STATUS_WAIT: Duration = Duration::from_secs(10);

pub fn add(routes: &mut Routes) {
    routes.of::<Renderer>().add(
        "POST /v1/run",
        "Run a reference or a draft on its model",
        |renderer, call, Json(Run { render, stream })| async move {
            match stream {
                true => streamed(renderer, call, render).await,
                false => run(&renderer, &call, render, None).await.map(|ran| Answered::Whole(Box::new(ran))),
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

async fn streamed(renderer: Arc<Renderer>, call: Call, request: Render) -> Result<Answered> {
    // The limit on a reply bounds this queue. In a task of its own, the run keeps its deadline however slowly
    // the caller reads.
    let (sender, mut events) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let on_text = |text: &str| drop(sender.send(Ok(event("delta", Delta { text: text.into() }))));
        tokio::select! {
            ran = run(&renderer, &call, request, Some(&on_text)) => drop(sender.send(ran.map(|ran| event("done", ran)))),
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

/// With `on_text`, a generative model streams its reply. Dropping the future cancels the call.
pub async fn run(renderer: &Renderer, call: &Call, mut request: Render, on_text: Option<OnText<'_>>) -> Result<Ran> {
    let reader = renderer.registry.reader(call)?.redeem(&mut request)?;
    let context = request.context;
    let name = request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone()));
    name.iter().try_for_each(|name| reader.require_runner(name))?;
    let draft_scope = request.scope.clone().unwrap_or_default();
    let read = |selected: &Selected| {
        let subject = selected.run_subject(&draft_scope)?;
        Ok((renderer.compiled(selected, context)?, subject, selected.saved().and_then(|own| own.label.cloned())))
    };
    let (compiled, subject, label) = renderer.select(call, reader, &mut request, read).await?;
    let plan = &*compiled.plan;
    let version = subject.version;
    let model = plan
        .model
        .as_deref()
        .ok_or_else(|| Error::new(Code::NoModel, "this version names no model to run it on").in_field("model"))?;
    let target = renderer.models.target(reader, model, plan.kind)?;

    let Filled { output, budget, summary } = renderer.fill_within_budget(call, reader, &mut request, &compiled).await?;
    let is_decision = plan.kind == Kind::Decision;
    let on_text = on_text.filter(|_| !is_decision);
    let body = target.body(plan, &output, on_text.is_some())?;
    let read = |reply: &Reply| {
        let answers = is_decision.then(|| target.answers(reply, &output.questions)).transpose()?;
        Ok((answers, reply.tool_calls(&plan.tool_names)?))
    };
    let Called { value: (answers, tool_calls), reply, duration, revision } =
        renderer.models.call(call, &target, subject, &body, on_text, read).await?;
    Ok(Ran {
        name,
        version,
        label,
        model: target.name,
        model_id: target.model.model_id,
        answered_by: reply.model,
        output: (!is_decision).then_some(reply.text),
        tool_calls,
        answers,
        structured_output: target.model.structured_output,
        usage: reply.usage,
        duration_ms: duration.as_micros() as f64 / 1000.0,
        request: body,
        unresolved: output.unresolved.into_iter().collect(),
        budget,
        summary,
        revision,
    })
}
