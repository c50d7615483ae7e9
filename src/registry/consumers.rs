//! What consumers need: reads at one revision, plans that follow the log, and who runs what.

mod batch;
mod outcomes;
mod reports;
mod updates;

use serde_json::value::RawValue;

use super::Metrics;
use crate::api::consumers::ANSWER_BYTES;
use crate::model::{Code, Error, limits};

pub struct Consumers {
    outcomes: outcomes::Outcomes,
    subscriptions: updates::Subscriptions,
    reports: reports::Reports,
}

impl Consumers {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            outcomes: outcomes::Outcomes::new(),
            subscriptions: updates::Subscriptions::new(metrics),
            reports: reports::Reports::new(metrics),
        }
    }

    pub(super) fn clear_caches(&self) {
        self.outcomes.clear();
    }
}

fn raw(value: &impl serde::Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("answers have only string keys")
}

fn answer_full() -> Error {
    let message = format!("the answer would be over the limit of {}", limits::Size(ANSWER_BYTES));
    Error::new(Code::AnswerFull, message).hint("ask for less at once")
}
