//! Who runs what.

use super::Metrics;

pub struct Consumers;

impl Consumers {
    pub fn new(_metrics: &Metrics) -> Self {
        Self
    }
}
