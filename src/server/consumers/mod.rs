//! What consumers need: reads at one revision, plans that follow the log, and who runs what.

mod batch;
mod outcomes;
mod reports;
mod routes;
mod updates;

pub use routes::add;

use std::sync::Arc;
use std::time::Instant;

use serde_json::value::RawValue;

use super::renderer::Renderer;
use crate::api::consumers::ANSWER_BYTES;
use crate::model::{Code, Error, limits};
use crate::registry::Registry;

pub struct ConsumerService {
    registry: Arc<Registry>,
    renderer: Arc<Renderer>,
    outcomes: outcomes::Outcomes,
    subscriptions: updates::Subscriptions,
    reports: Arc<reports::Reports>,
    /// When it lost the reports that it had. A new registry had none.
    restarted: Option<Instant>,
}

impl ConsumerService {
    pub fn new(registry: &Arc<Registry>, renderer: &Arc<Renderer>) -> Self {
        let reports = Arc::new(reports::Reports::new(&registry.metrics));
        registry.cluster().inspect(|cluster| reports.hear_from(cluster));
        Self {
            registry: registry.clone(),
            renderer: renderer.clone(),
            outcomes: outcomes::Outcomes::new(registry),
            subscriptions: updates::Subscriptions::new(&registry.metrics),
            reports,
            restarted: (registry.revision() > 0 || registry.cluster().is_some()).then(Instant::now),
        }
    }
}

fn raw(value: &impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("answers have only string keys")
}

fn answer_full() -> Error {
    let message = format!("the answer would be over the limit of {}", limits::Size(ANSWER_BYTES));
    Error::new(Code::AnswerFull, message).hint("ask for less at once")
}
