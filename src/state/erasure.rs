//! What has been erased.
//!
//! Most of an erasure's effect is that older events find their blobs gone. So the writer replays the rewritten log,
//! and the live state is the replayed one by construction.

use std::sync::Arc;

use super::State;
use crate::model::{Erasure, decode};

impl State {
    pub(super) fn erase(&mut self, erasure: &Erasure, blob: Option<&Arc<[u8]>>) {
        match erasure {
            Erasure::Text { claims, .. } => {
                self.has_erased_text = true;
                for (prompt, scope, label) in claims {
                    if let Some(line) = self.line_mut(*prompt, *scope) {
                        line.claims.retain(|claim| claim.file.label != *label);
                    }
                }
            }
            Erasure::Scope { .. } => {}
            Erasure::Grants { token, .. } => {
                let token = Arc::make_mut(&mut self.tokens[token.0 as usize]);
                Arc::make_mut(&mut token.caller).grants = blob.and_then(|bytes| decode(bytes).ok()).unwrap_or_default();
            }
        }
    }
}
