//! The parts of a running daemon, found by their type.
//!
//! Routes name the part that they need, and do not hold it. So the route table can be described without a daemon, and
//! this module need not know any part.

use std::sync::Arc;

use axum::http::Extensions;

use crate::registry::Registry;

pub struct Parts {
    pub registry: Arc<Registry>,
    by_type: Extensions,
}

impl Parts {
    pub fn new(registry: &Arc<Registry>) -> Self {
        Self { registry: registry.clone(), by_type: Extensions::new() }.with(registry.clone())
    }

    pub fn with<P: Send + Sync + 'static>(mut self, part: Arc<P>) -> Self {
        self.by_type.insert(part);
        self
    }

    pub fn get<P: Send + Sync + 'static>(&self) -> &Arc<P> {
        self.by_type.get().expect("`Server::new` adds every part")
    }
}
