//! Worker processes that parse and render the Jinja that is not proven bounded.

use std::sync::Arc;

use crate::api::WorkerStatus;
use crate::model::{Actor, Content, Result};
use crate::render::jinja::ProjectLookup;
use crate::render::{Findings, Input, Output, Plan, Program};

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "sandbox")]
pub struct Settings {}

pub struct Sandbox;

impl Sandbox {
    pub fn start(_settings: &Settings, _metrics: &mut prometheus_client::registry::Registry) -> Result<Self> {
        Ok(Self)
    }

    pub async fn analyse(&self, _owner: &Actor, content: &Content) -> Result<Findings> {
        crate::render::analyse(content)
    }

    pub async fn render(
        &self,
        _owner: &Actor,
        plan: &Arc<Plan>,
        input: &Input,
        project: &ProjectLookup,
    ) -> Result<Output> {
        Program::compile(plan.clone())?.render(input, Some(project))
    }

    pub fn status(&self) -> WorkerStatus {
        WorkerStatus::default()
    }
}

/// If this process was started as a worker, serves until its pipe closes and exits. `main` calls it first.
pub fn run_if_worker() {}
