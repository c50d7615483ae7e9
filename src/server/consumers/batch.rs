//! Several reads at one revision.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use super::{ConsumerService, answer_full, raw};
use crate::api::Cursor;
use crate::api::consumers::{ANSWER_BYTES, BATCH_ITEMS, Batch, Batched, Item, Read};
use crate::model::{At, Code, Error, Problem, Result, json, limits};
use crate::registry::Call;

/// No item starts after this. Each may take as long as a render.
const BATCH_TIME: Duration = Duration::from_secs(10);

impl ConsumerService {
    pub async fn batch(&self, call: &Call, request: Batch) -> Result<Batched> {
        limits::check_count("items", request.items.len(), BATCH_ITEMS)?;
        let reader = self.registry.serving_reader(call);
        reader.place_of(&Cursor { history: request.history, revision: 0 })?;
        let revision = reader.at(request.at)?.revision();
        // The call holds one state, so the present needs no `at`, which a draft would refuse.
        let at = request.at.map(|_| At::Revision(revision));
        let started = Instant::now();
        let mut bytes = 0;
        let mut items = Vec::new();
        for item in &request.items {
            let answer = if bytes > ANSWER_BYTES {
                Err(answer_full())
            } else if started.elapsed() > BATCH_TIME {
                Err(Error::busy(format!("the batch has taken its limit of {} s", BATCH_TIME.as_secs())))
            } else {
                self.read_item(call, item, at).await.and_then(|answer| {
                    bytes += answer.get().len();
                    if bytes > ANSWER_BYTES { Err(answer_full()) } else { Ok(answer) }
                })
            };
            items.push(answer.unwrap_or_else(|error| raw(&Item::Error(Problem::from(&error).into()))));
            tokio::task::yield_now().await;
        }
        Ok(Batched { history: self.registry.history().into(), revision, items })
    }

    async fn read_item(&self, call: &Call, item: &RawValue, at: Option<At>) -> Result<Box<RawValue>> {
        let mut read: Read = json::parse(item.get().as_bytes())?;
        let own_at = match &mut read {
            Read::Resolve(request) => &mut request.at,
            // A receipt names its own revision.
            Read::Render(request) if request.receipt.is_some() => &mut None,
            Read::Render(request) => &mut request.at,
            Read::Plan(request) => &mut request.at,
        };
        if std::mem::replace(own_at, at).is_some() {
            return Err(Error::new(Code::InvalidField, "give `at` once, for the whole batch").in_field("at"));
        }
        Ok(match read {
            Read::Resolve(request) => {
                // The answer is JSON already, so it is wrapped as `Item::Resolve` would be.
                let resolved = self.renderer.resolve(call, &request)?.json;
                let resolved: &RawValue = serde_json::from_slice(&resolved).expect("an answer is JSON");
                raw(&HashMap::from([("resolve", resolved)]))
            }
            Read::Render(request) => raw(&Item::Render(self.renderer.render(call, *request).await?.into())),
            Read::Plan(request) => raw(&Item::Plan(self.renderer.plan(call, request)?.into())),
        })
    }
}
