//! Keeping a consumer's plans current.
//!
//! An update compares outcomes, not events. So it needs no cursor, skips any number of commits, and is right
//! across a restore. The plans travel with it: a bare notice would cost each consumer a request at the same moment.

use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use prometheus_client::metrics::gauge::Gauge;

use super::outcomes::{TAG_BYTES, failure};
use super::{ConsumerService, answer_full};
use crate::api::consumers::{ANSWER_BYTES, KEEP_ALIVE, Refresh, Tag, Update, WANTS, Want};
use crate::model::{At, Code, Error, Result, limits};
use crate::query::Reader;
use crate::registry::{Call, Metrics};

/// Of all subscriptions together.
const FOLLOWED_WANTS: i64 = 250_000;

pub struct Subscriptions {
    open: Gauge,
    wants: Gauge,
}

impl Subscriptions {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            open: metrics.add("subscriptions", "Consumers that follow their plans", Gauge::default()),
            wants: metrics.add("followed_plans", "Plans that subscriptions follow", Gauge::default()),
        }
    }
}

struct Subscription {
    service: Arc<ConsumerService>,
    wants: Vec<(Want, Option<Tag>)>,
    /// Of the last update.
    sent: Option<u64>,
}

impl Subscription {
    /// What has changed since the last update. With no new revision it is empty, and only shows that the stream lives.
    async fn update(&mut self, call: &Call) -> Result<Update> {
        let head = call.revision();
        let to_check = if self.sent.replace(head) == Some(head) { &mut [] } else { &mut self.wants[..] };
        self.service.update(call, self.service.registry.serving_reader(call), to_check).await
    }

    /// Counts it in or out, and gives the wants that are then followed in all.
    fn count(&self, sign: i64) -> i64 {
        let all = &self.service.subscriptions;
        let wants = sign * self.wants.len() as i64;
        all.open.inc_by(sign);
        all.wants.inc_by(wants) + wants
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.count(-1);
    }
}

/// Bounds what is kept of a list of wants.
pub fn check_wants<'a>(mut wants: impl ExactSizeIterator<Item = (&'a Want, Option<&'a Tag>)>) -> Result<()> {
    limits::check_count("wants", wants.len(), WANTS)?;
    wants.try_for_each(|(want, tag)| {
        want.scopes.named().and(limits::check_size("a tag", tag.map_or(0, |tag| tag.len()), TAG_BYTES))
    })
}

impl ConsumerService {
    /// What `wants` lack of the reader's revision. Their tags become those of the update.
    ///
    /// It fails as a whole if a node that is cut off may not send one of them. As an outcome, that error would take the
    /// place of a good plan in the consumer's copy.
    async fn update(&self, call: &Call, reader: Reader<'_>, wants: &mut [(Want, Option<Tag>)]) -> Result<Update> {
        let changed = Vec::new();
        let outcomes = Default::default();
        let mut room = ANSWER_BYTES;
        let mut update =
            Update { history: self.registry.history().into(), revision: reader.revision(), changed, outcomes };
        for (index, (want, held)) in wants.iter_mut().enumerate() {
            tokio::task::consume_budget().await;
            let tagged = self.tagged(call, reader, want);
            let mut tag = tagged.tag.clone();
            if held.as_ref() == Some(&tag) {
                continue;
            }
            if !update.outcomes.contains_key(&tag) {
                let outcome = if room == 0 { Err(answer_full()) } else { self.outcome(call, reader, want, &tagged) };
                let outcome = outcome.and_then(|json| {
                    room = room.saturating_sub(json.get().len());
                    if room == 0 { Err(answer_full()) } else { Ok((tag.clone(), json)) }
                });
                let json;
                (tag, json) = match outcome {
                    Ok(outcome) => outcome,
                    Err(error) if error.code == Code::CutOff => return Err(error),
                    Err(error) => failure(&error),
                };
                update.outcomes.insert(tag.clone(), json);
            }
            update.changed.push((index, held.insert(tag).clone()));
        }
        Ok(update)
    }

    pub async fn refresh(&self, call: &Call, mut request: Refresh) -> Result<Update> {
        check_wants(request.wants.iter().map(|(want, tag)| (want, tag.as_ref())))?;
        let reader = self.registry.serving_reader(call);
        let at = request.at.map(|cursor| reader.place_of(&cursor)).transpose()?;
        self.update(call, reader.at(at.map(At::Revision))?, &mut request.wants).await
    }

    /// An update at once, at each new revision, and at each `KEEP_ALIVE`. A slow reader skips revisions, and queues
    /// nothing. It ends once the token is revoked or has expired.
    pub async fn subscribe(
        self: Arc<Self>,
        call: Call,
        request: Refresh,
    ) -> Result<impl Stream<Item = Update> + Send + 'static> {
        check_wants(request.wants.iter().map(|(want, tag)| (want, tag.as_ref())))?;
        if request.at.is_some() {
            return Err(Error::new(Code::InvalidField, "a subscription starts at the present").in_field("at"));
        }
        let revisions = self.registry.revisions();
        let identity = call.identity();
        let mut subscription = Subscription { service: self, wants: request.wants, sent: None };
        if subscription.count(1) > FOLLOWED_WANTS {
            return Err(Error::busy(format!("subscriptions follow their limit of {FOLLOWED_WANTS} plans")));
        }
        // The first update is made before the stream starts, so that a refusal of it can be the answer.
        let first = subscription.update(&call).await?;
        let start = (revisions, identity, subscription);
        let later = stream::unfold(start, async |(mut revisions, identity, mut subscription)| {
            let _ = tokio::time::timeout(KEEP_ALIVE, revisions.wait_for(|head| Some(*head) > subscription.sent)).await;
            let call = subscription.service.registry.call_again(&identity).ok()?;
            let update = subscription.update(&call).await.ok()?;
            Some((update, (revisions, identity, subscription)))
        });
        Ok(stream::iter([first]).chain(later))
    }
}
