//! Erasure: search the log, decide, rewrite the file, and empty the caches.

mod search;

use std::sync::Arc;

use super::{Call, Registry};
use crate::api::erasure::{EraseRequest, ErasureReport};
use crate::decide::Write;
use crate::model::{Code, Error, Level, Result, Scope};

pub(super) use search::Found;

/// Anything shorter stands in too much else, such as the field names of stored records.
const SHORTEST_BYTES: usize = 6;

/// What is to be erased. It has no `Debug`, so that it cannot slip into a log line.
pub struct ErasureTarget {
    /// The text or the user's id, as bytes to look for.
    needle: memchr::memmem::Finder<'static>,
    scope: Option<Scope>,
}

impl ErasureTarget {
    pub fn new(text: Option<&str>, scope: Option<Scope>) -> Result<Self> {
        let invalid = |field, message: &str| Err(Error::new(Code::InvalidErasure, message).in_field(field));
        let needle = match (text, &scope) {
            (Some(text), None) if text.trim().len() >= SHORTEST_BYTES => text,
            (Some(_), None) => return invalid("text", &format!("give at least {SHORTEST_BYTES} bytes of it")),
            (None, Some(scope)) if scope.level() == Level::User => {
                scope.split_once(':').map(|(_, id)| id).filter(|id| id.len() >= SHORTEST_BYTES).unwrap_or(scope)
            }
            (None, Some(_)) => return invalid("scope", "only a user's scope can be erased"),
            _ => return invalid("text", "give either `text` or `scope`"),
        };
        Ok(Self { needle: memchr::memmem::Finder::new(needle).into_owned(), scope })
    }

    fn is_in(&self, bytes: &[u8]) -> bool {
        self.needle.find(bytes).is_some()
    }
}

impl Registry {
    /// Returns once the bytes have left the file. A retry needs no idempotency key, and one is ignored: the
    /// fingerprint that it stores would be a hash of the secret.
    pub async fn erase(self: Arc<Self>, call: Call, request: EraseRequest) -> Result<ErasureReport> {
        self.serving_reader(&call).administrator()?;
        let EraseRequest { text, scope, dry_run, reason } = request;
        let target = ErasureTarget::new(text.as_deref(), scope)?;
        if reason.as_ref().is_some_and(|reason| target.is_in(reason.as_bytes())) {
            let message = "it repeats what is to be erased, and would keep that in the log";
            return Err(Error::new(Code::InvalidErasure, message).in_field("reason"));
        }
        Write::new([], reason.clone()).check_limits()?;

        if !dry_run {
            return self.writer.erase(&call, target, reason).await;
        }
        self.reader(&call)?;
        let search = tokio::task::spawn_blocking(move || {
            let Found { erase, report, .. } = target.search(&self.stored.log, &call.state)?;
            Ok(ErasureReport { in_use: erase.uses(&call.state, &*self.stored)?, ..report })
        });
        search.await.map_err(|_| Error::new(Code::Stopping, "the search was cut short"))?
    }
}
