//! Calling a model, and recording that. A call holds no lock and no place in the writer's queue while it waits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use serde_json::Value;

use super::providers::{self, Connections, ModelEndpoint, OnText, Reply};
use crate::decide::{Command, RunSubject, Write};
use crate::model::{Actor, Error, Kind, Result, RunRecord};
use crate::query::Reader;
use crate::registry::{Call, Registry};

const OK: &str = "ok";
const CANCELLED: &str = "cancelled";

pub struct ModelCaller {
    registry: Arc<Registry>,
    connections: Connections,
    /// How many calls each token has under way, and may have.
    active: Mutex<HashMap<Actor, usize>>,
    most: usize,
    succeeded: Counter,
    failed: Counter,
    cancelled: Counter,
}

impl ModelCaller {
    pub fn new(registry: &Arc<Registry>, settings: &providers::Settings) -> Self {
        let metrics = &registry.metrics;
        let runs: Family<[(&str, &str); 1], Counter> = metrics.add("runs", "Calls to models", Family::default());
        let [succeeded, failed, cancelled] =
            [OK, "failed", CANCELLED].map(|it| runs.get_or_create_owned(&[("outcome", it)]));
        let connections = Connections::new(Duration::from_secs(settings.run_timeout.get().into()));
        Self {
            registry: registry.clone(),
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
    caller: &'a ModelCaller,
    call: Call,
    target: &'a ModelEndpoint,
    /// Taken by the record.
    subject: Option<RunSubject>,
    reply: Reply,
}

impl<'a> Attempt<'a> {
    fn start(caller: &'a ModelCaller, call: &Call, target: &'a ModelEndpoint, subject: RunSubject) -> Result<Self> {
        let mut active = caller.active.lock();
        let most = caller.most;
        let count = active.entry(call.actor().clone()).or_default();
        if *count == most {
            return Err(Error::busy(format!("this token has {most} runs under way, which is the limit")));
        }
        *count += 1;
        // A repeated request calls the model again, so it gets a record of its own.
        let call = call.without_key();
        Ok(Self { caller, call, target, subject: Some(subject), reply: Reply::default() })
    }

    /// Gives the record's revision once it is durable. The first poll queues it, and from then on it stands.
    async fn record(&mut self, outcome: &str) -> Option<u64> {
        let subject = self.subject.take()?;
        let runs = self.caller;
        match outcome {
            OK => runs.succeeded.inc(),
            CANCELLED => runs.cancelled.inc(),
            _ => runs.failed.inc(),
        };
        let model = self.target.name.clone();
        let model_id = self.target.model.model_id.clone();
        let run = RunRecord { model, model_id, usage: self.reply.usage, outcome: outcome.into() };
        let written =
            self.caller.registry.write(&self.call, Write::new([Command::RecordRun { subject, run }], None)).await;
        // The answer has been paid for, so the caller gets it all the same.
        written.inspect_err(|error| tracing::error!(%error, "a run was not recorded")).ok().map(|it| it.revision)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.record(CANCELLED).now_or_never();
        let mut active = self.caller.active.lock();
        let actor = self.call.actor();
        match active.get_mut(actor) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(active.remove(actor)),
        }
    }
}

/// What came of a call to a model.
pub struct Called<T> {
    /// What was made of the reply.
    pub value: T,
    pub reply: Reply,
    pub duration: Duration,
    pub revision: Option<u64>,
}

impl ModelCaller {
    /// The model of this name, if a prompt of this kind can be run on it.
    pub fn target(&self, reader: Reader, name: &str, kind: Kind) -> Result<ModelEndpoint> {
        let (model, provider) = reader.callable_model(name, kind)?;
        ModelEndpoint::new(name, model, provider, &self.registry.vault)
    }

    /// Returns only once the call's record is durable, so that the log has every run that anyone saw the end of.
    pub async fn call<T>(
        &self,
        call: &Call,
        target: &ModelEndpoint,
        subject: RunSubject,
        body: &Value,
        on_text: Option<OnText<'_>>,
        read: impl FnOnce(&Reply) -> Result<T>,
    ) -> Result<Called<T>> {
        let mut attempt = Attempt::start(self, call, target, subject)?;
        let started = Instant::now();
        let answered = self.connections.call(target, body, on_text, &mut attempt.reply).await;
        let duration = started.elapsed();
        let value = answered.and_then(|()| read(&attempt.reply)).map_err(|error| target.explain(&error));
        let outcome = value.as_ref().map_or_else(|error| error.code.to_string(), |_| OK.into());
        let revision = attempt.record(&outcome).await;
        Ok(Called { value: value?, reply: std::mem::take(&mut attempt.reply), duration, revision })
    }
}
