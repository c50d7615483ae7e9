//! Keeping a consumer's plans current.
//!
//! An update compares outcomes, not events. So it needs no cursor, skips any number of commits, and is right
//! across a restore. The plans travel with it: a cue would cost each consumer a request at the same moment.

use std::sync::Arc;

use futures_util::Stream;
use indexmap::IndexSet;
use prometheus_client::metrics::gauge::Gauge;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde_json::value::RawValue;

use super::{answer_full, raw};
use crate::api::FetchPlan;
use crate::api::consumers::{ANSWER_BYTES, Outcome, PULSE, Refresh, Tag, Update, WANTS, Want};
use crate::model::{At, Digest, Error, ErrorKind, Label, Name, Problem, Result, Scopes, TokenId, limits};
use crate::registry::{Call, Metrics, Registry, now};
use crate::render::Planned;

const TAG_BYTES: usize = 32;
const CACHE_BYTES: u64 = 32 << 20;
/// Of all subscriptions together.
const FOLLOWED_WANTS: i64 = 250_000;

/// An outcome, ready to send.
pub struct Tagged {
    pub tag: Tag,
    json: Arc<RawValue>,
    pub versions: Vec<u32>,
    pub label: Option<Label>,
    pub uses: Vec<Name>,
    pub failure: Option<ErrorKind>,
}

impl Tagged {
    fn new(plans: Result<Vec<Planned>>) -> Arc<Self> {
        let (failure, variants) = (plans.as_ref().err().map(|error| error.kind), plans.as_deref().unwrap_or_default());
        let versions = variants.iter().map(|it| it.version).collect::<IndexSet<_>>().into_iter().collect();
        let label = variants.first().and_then(|it| it.label.clone());
        let units = variants.iter().flat_map(|it| &it.plan.units);
        let uses = units.filter_map(|unit| unit.name.parse().ok()).collect::<IndexSet<_>>().into_iter().collect();
        let json = raw(&plans.map_or_else(|error| Outcome::Error(Problem::from(&error).into()), Outcome::Plans));
        let tag = format!("{:.TAG_BYTES$}", Digest::of(json.get())).into();
        Arc::new(Self { tag, json: json.into(), versions, label, uses, failure })
    }
}

/// The token is part of it because rights are, and a token's grants never change. So is the newest revision, as
/// whether a version is a draft is judged there.
type Key = (Option<TokenId>, Want, [u64; 2]);

#[derive(Clone)]
struct ByJson;

impl Weighter<Key, Arc<Tagged>> for ByJson {
    fn weight(&self, _: &Key, outcome: &Arc<Tagged>) -> u64 {
        outcome.json.get().len() as u64 + 1024
    }
}

pub struct Outcomes {
    /// The instances of an application ask for the same at the same moment.
    recent: Cache<Key, Arc<Tagged>, ByJson>,
    subscriptions: Gauge,
    followed: Gauge,
}

impl Outcomes {
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            recent: Cache::with_weighter(4096, CACHE_BYTES, ByJson),
            subscriptions: metrics.add("subscriptions", "Consumers that follow their plans", Gauge::default()),
            followed: metrics.add("followed_plans", "Plans that subscriptions follow", Gauge::default()),
        }
    }
}

struct Subscription {
    registry: Arc<Registry>,
    wants: Vec<(Want, Option<Tag>)>,
    /// Of the last update.
    sent: Option<u64>,
}

impl Subscription {
    /// Counts it in or out, and gives the wants that are then followed in all.
    fn count(&self, sign: i64) -> i64 {
        let (outcomes, wants) = (&self.registry.consumers.outcomes, sign * self.wants.len() as i64);
        outcomes.subscriptions.inc_by(sign);
        outcomes.followed.inc_by(wants) + wants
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

impl Registry {
    pub(super) async fn outcome(&self, call: &Call, want: &Want, at: u64) -> Arc<Tagged> {
        let (recent, key) =
            (&self.consumers.outcomes.recent, (call.caller.actor.token, want.clone(), [at, call.state.revision]));
        if let Some(outcome) = recent.get(&key) {
            return outcome;
        }
        let Want { reference, scopes: Scopes { project, agent, user }, context } = want.clone();
        let request = FetchPlan { reference, context, project, agent, user, at: Some(At::Revision(at)) };
        let plans = self.plan(call, request).await;
        let outcome = Tagged::new(plans.map(|it| vec![serde_json::from_slice(&it.json).expect("a plan reads back")]));
        recent.insert(key, outcome.clone());
        tokio::task::consume_budget().await;
        outcome
    }

    /// What `wants` lack of revision `at`. Their tags become those of the update.
    async fn update(&self, call: &Call, wants: &mut [(Want, Option<Tag>)], at: u64) -> Update {
        let (changed, outcomes, mut room) = (Vec::new(), Default::default(), ANSWER_BYTES);
        let mut update = Update { history: self.history().into(), revision: at, changed, outcomes };
        for (index, (want, held)) in wants.iter_mut().enumerate() {
            let mut outcome = self.outcome(call, want, at).await;
            if held.as_ref() == Some(&outcome.tag) {
                continue;
            }
            if !update.outcomes.contains_key(&outcome.tag) {
                match room.checked_sub(outcome.json.get().len()) {
                    Some(left) => room = left,
                    None => outcome = Tagged::new(Err(answer_full())),
                }
                update.outcomes.insert(outcome.tag.clone(), outcome.json.clone());
            }
            update.changed.push((index, held.insert(outcome.tag.clone()).clone()));
        }
        update
    }

    pub async fn refresh(&self, call: &Call, mut request: Refresh) -> Result<Update> {
        check_wants(request.wants.iter().map(|(want, tag)| (want, tag.as_ref())))?;
        let at = request.at.map_or(Ok(call.state.revision), |cursor| self.place_of(&call.state, &cursor))?;
        Ok(self.update(call, &mut request.wants, at).await)
    }

    /// An update at once, at each new revision, and at each `PULSE`. A slow reader skips revisions, and queues
    /// nothing. It ends once the token is revoked or has expired.
    pub fn subscribe(
        self: Arc<Self>,
        call: Call,
        request: Refresh,
    ) -> Result<impl Stream<Item = Update> + Send + 'static> {
        check_wants(request.wants.iter().map(|(want, tag)| (want, tag.as_ref())))?;
        if request.at.is_some() {
            return Err(Error::refused("invalid_field", "a subscription starts at the present").in_field("at"));
        }
        let start = (self.revisions(), call.caller, Subscription { registry: self, wants: request.wants, sent: None });
        if start.2.count(1) > FOLLOWED_WANTS {
            return Err(Error::busy(format!("subscriptions follow their limit of {FOLLOWED_WANTS} plans")));
        }
        Ok(futures_util::stream::unfold(start, async |(mut revisions, caller, mut subscription)| {
            let Subscription { registry, wants, sent } = &mut subscription;
            let _ = tokio::time::timeout(PULSE, revisions.wait_for(|head| Some(*head) > *sent)).await;
            let call = registry.call_as(caller.clone());
            call.state.check_caller(&caller, now()).ok()?;
            let head = call.state.revision;
            let to_check = if sent.replace(head) == Some(head) { &mut [] } else { &mut wants[..] };
            let update = registry.update(&call, to_check, head).await;
            Some((update, (revisions, caller, subscription)))
        }))
    }
}
