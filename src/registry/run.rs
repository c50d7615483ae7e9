//! Running a version on its model. A call holds no lock and no place in the writer's queue while it waits.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use serde_json::Value;

use super::condense::Filled;
use super::render::Selected;
use super::{Call, Metrics, Registry, Write};
use crate::api::{Ran, Render};
use crate::decide::{Command, RunSubject};
use crate::model::{Actor, Code, Error, Kind, Permission, Result, RunRecord};
use crate::server::providers::{self, Connections, OnText, Reply, Target};
use crate::state::NOW;

const OK: &str = "ok";
const CANCELLED: &str = "cancelled";

pub struct Runs {
    connections: Connections,
    /// How many calls each token has under way, and may have.
    active: Mutex<HashMap<Actor, usize>>,
    most: usize,
    succeeded: Counter,
    failed: Counter,
    cancelled: Counter,
}

impl Runs {
    pub(super) fn new(settings: &providers::Settings, metrics: &Metrics) -> Self {
        let runs: Family<[(&str, &str); 1], Counter> = metrics.add("runs", "Calls to models", Family::default());
        let [succeeded, failed, cancelled] =
            [OK, "failed", CANCELLED].map(|it| runs.get_or_create_owned(&[("outcome", it)]));
        let connections = Connections::new(Duration::from_secs(settings.run_timeout.get().into()));
        Self {
            connections,
            active: Mutex::default(),
            most: settings.runs_per_token.get(),
            succeeded,
            failed,
            cancelled,
        }
    }
}

/// One call to a model. However it ends, it gives up its token's place and is recorded once.
struct Attempt<'a> {
    registry: &'a Registry,
    call: Call,
    target: &'a Target,
    /// Taken by the record.
    subject: Option<RunSubject>,
    reply: Reply,
}

impl<'a> Attempt<'a> {
    fn start(registry: &'a Registry, call: &Call, target: &'a Target, subject: RunSubject) -> Result<Self> {
        let mut active = registry.runs.active.lock();
        let most = registry.runs.most;
        let count = active.entry(call.caller.actor.clone()).or_default();
        if *count == most {
            return Err(Error::busy(format!("this token has {most} runs under way, which is the limit")));
        }
        *count += 1;
        // A repeated request calls the model again, so it gets a record of its own.
        let call = Call { request: None, ..call.clone() };
        Ok(Self { registry, call, target, subject: Some(subject), reply: Reply::default() })
    }

    /// Gives the record's revision once it is durable. The first poll queues it, and from then on it stands.
    async fn record(&mut self, outcome: &str) -> Option<u64> {
        let subject = self.subject.take()?;
        let runs = &self.registry.runs;
        match outcome {
            OK => runs.succeeded.inc(),
            CANCELLED => runs.cancelled.inc(),
            _ => runs.failed.inc(),
        };
        let model = self.target.name.clone();
        let model_id = self.target.model.model_id.clone();
        let run = RunRecord { model, model_id, usage: self.reply.usage, outcome: outcome.into() };
        let written = self.registry.write(&self.call, Write::new([Command::RecordRun { subject, run }], None)).await;
        // The answer has been paid for, so the caller gets it all the same.
        written.inspect_err(|error| tracing::error!(%error, "a run was not recorded")).ok().map(|it| it.revision)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.record(CANCELLED).now_or_never();
        let mut active = self.registry.runs.active.lock();
        let actor = &self.call.caller.actor;
        match active.get_mut(actor) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(active.remove(actor)),
        }
    }
}

/// What came of a call to a model.
pub(super) struct Called<T> {
    /// What was made of the reply.
    pub value: T,
    pub reply: Reply,
    pub duration: Duration,
    pub revision: Option<u64>,
}

impl Registry {
    /// With `on_text`, a generative model streams its reply. Dropping the future cancels the call.
    pub async fn run(&self, call: &Call, mut request: Render, on_text: Option<OnText<'_>>) -> Result<Ran> {
        self.redeem(call, &mut request)?;
        let at = self.revision_at(call, request.at)?;
        let context = request.context;
        let name = request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone()));
        if let Some(name) = name.as_ref().filter(|name| !call.caller.may_in_some_scope(Permission::Update, name)) {
            call.caller.require(Permission::Update, name, &Default::default())?;
        }
        let draft_scope = request.scope.clone().unwrap_or_default();
        let read = |selected: &Selected| {
            let own = selected.selection.root().own();
            let (subject, label) = if selected.is_draft {
                let prompt = name.as_ref().and_then(|name| call.state.find(name, NOW)).map(|prompt| prompt.id);
                (RunSubject { prompt, scope: draft_scope, version: None }, None)
            } else {
                call.caller.require(Permission::Update, own.name, own.scope)?;
                let prompt = Some(own.prompt.id);
                let version = Some(own.version.number);
                (RunSubject { prompt, scope: own.scope.clone(), version }, own.label.cloned())
            };
            Ok((self.compiled(selected, context)?, subject, label))
        };
        let (compiled, subject, label) = self.select(call, &mut request, at, read).await?;
        let plan = &*compiled.plan;
        let version = subject.version;
        let model = plan
            .model
            .as_deref()
            .ok_or_else(|| Error::new(Code::NoModel, "this version names no model to run it on").in_field("model"))?;
        let target = Target::new(call.state.catalogue(NOW), &self.vault, model, plan.kind)?;

        let Filled { output, budget, summary } = self.fill_within_budget(call, &mut request, at, &compiled).await?;
        let is_decision = plan.kind == Kind::Decision;
        let on_text = on_text.filter(|_| !is_decision);
        let body = target.body(plan, &output, on_text.is_some())?;
        let read = |reply: &Reply| {
            let answers = is_decision.then(|| target.answers(reply, &output.questions)).transpose()?;
            Ok((answers, reply.tool_calls(&plan.tool_names)?))
        };
        let Called { value: (answers, tool_calls), reply, duration, revision } =
            self.call_model(call, &target, subject, &body, on_text, read).await?;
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

    /// Returns only once the call's record is durable, so that the log has every run that anyone saw the end of.
    pub(super) async fn call_model<T>(
        &self,
        call: &Call,
        target: &Target,
        subject: RunSubject,
        body: &Value,
        on_text: Option<OnText<'_>>,
        read: impl FnOnce(&Reply) -> Result<T>,
    ) -> Result<Called<T>> {
        let mut attempt = Attempt::start(self, call, target, subject)?;
        let started = Instant::now();
        let answered = self.runs.connections.call(target, body, on_text, &mut attempt.reply).await;
        let duration = started.elapsed();
        let value = answered.and_then(|()| read(&attempt.reply)).map_err(|error| target.explain(&error));
        let outcome = value.as_ref().map_or_else(|error| error.code.to_string(), |_| OK.into());
        let revision = attempt.record(&outcome).await;
        Ok(Called { value: value?, reply: std::mem::take(&mut attempt.reply), duration, revision })
    }
}
