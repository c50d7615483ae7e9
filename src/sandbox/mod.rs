//! Worker processes that parse and render the Jinja that is not proven bounded.
//!
//! A worker is this program with no environment, files, network or children. The worst template costs one worker,
//! and its caller gets an error that names the limit.

mod child;
pub mod confine;
mod metrics;
mod pool;
mod queue;
mod settings;
mod wire;
mod worker;

use std::sync::Arc;

pub use child::run_if_worker;
pub use settings::Settings;

use crate::api::WorkerStatus;
use crate::model::{Actor, Content, Result, encode};
use crate::render::jinja::ProjectLookup;
use crate::render::{Findings, Input, Output, Plan, Program};
use metrics::Metrics;
use pool::Pool;
use queue::Work;
use wire::Answer;

pub struct Sandbox {
    /// `None` if templates render in this process.
    pool: Option<Pool>,
}

impl Sandbox {
    /// Call it inside a tokio runtime. If no worker can start, only the jobs that need one fail.
    pub fn start(settings: &Settings, metrics: &mut prometheus_client::registry::Registry) -> Result<Self> {
        let metrics = Metrics::new(metrics);
        if settings.render_in_process {
            tracing::warn!("templates render in the daemon's own process: one bad template can hang or end it");
            return Ok(Self { pool: None });
        }
        let pool = Pool::start(settings, metrics)?;
        let WorkerStatus { running, rlimits, landlock, seccomp, .. } = pool.status();
        if running > 0 && !(rlimits && landlock && seccomp) {
            tracing::warn!(rlimits, landlock, seccomp, "this kernel confines the template workers only in part");
        }
        Ok(Self { pool: Some(pool) })
    }

    pub async fn analyse(&self, owner: &Actor, content: &Content) -> Result<Findings> {
        let Some(pool) = &self.pool else { return crate::render::analyse(content) };
        match pool.submit(owner, Work::Analyse, encode(content)).await? {
            Answer::Analysed(findings) => Ok(findings),
            Answer::Rendered(_) => unreachable!("an answer of the wrong kind ends the worker"),
        }
    }

    /// A worker knows a plan by its address, so pass the same `Arc` each time.
    pub async fn render(
        &self,
        owner: &Actor,
        plan: &Arc<Plan>,
        input: &Input,
        project: &ProjectLookup,
    ) -> Result<Output> {
        let Some(pool) = &self.pool else { return Program::compile(plan.clone())?.render(input, Some(project)) };
        match pool.submit(owner, Work::Render(plan.clone(), project.clone()), encode(input)).await? {
            Answer::Rendered(output) => Ok(*output),
            Answer::Analysed(_) => unreachable!("an answer of the wrong kind ends the worker"),
        }
    }

    /// Gives a draft's check and its render one deadline, where each would have its own.
    pub async fn in_time<T>(&self, jobs: impl Future<Output = Result<T>>) -> Result<T> {
        match &self.pool {
            Some(pool) => pool.in_time(jobs).await,
            None => jobs.await,
        }
    }

    pub fn status(&self) -> WorkerStatus {
        self.pool.as_ref().map(Pool::status).unwrap_or_default()
    }
}
