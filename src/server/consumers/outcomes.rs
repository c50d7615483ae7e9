//! What a consumer gets for one reference and set of scopes, and the tag that names that.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{ConsumerService, raw};
use crate::api::consumers::{Outcome, Tag, Want};
use crate::model::{Digest, Error, Problem, Result, TokenId};
use crate::query::{PlanSummary, Reader};
use crate::registry::{Bounded, Call, Registry};

pub const TAG_BYTES: usize = 32;

/// An outcome without its text.
pub struct Tagged {
    pub tag: Tag,
    pub plans: PlanSummary,
    pub error: Option<Error>,
}

/// The instances of an application ask for the same at the same moment.
pub struct Outcomes {
    /// By token, and by the revisions read and newest: its grants and drafts are judged at that.
    tags: Arc<Bounded<TagKey, Arc<Tagged>>>,
    /// By both revisions too: receipts name the one, and text may have been erased by the other.
    plans: Arc<Bounded<PlansKey, Arc<RawValue>>>,
}

type TagKey = (Option<TokenId>, Want, [u64; 2]);
type PlansKey = (Tag, [u64; 2]);

impl Outcomes {
    pub fn new(registry: &Registry) -> Self {
        Self { tags: registry.cache(8 << 20), plans: registry.cache(32 << 20) }
    }
}

fn tag(digest: Digest) -> Tag {
    format!("{digest:.TAG_BYTES$}").into()
}

pub fn failure(error: &Error) -> (Tag, Arc<RawValue>) {
    let json = raw(&Outcome::Error(Problem::from(error).into()));
    (tag(Digest::of(json.get())), json.into())
}

impl ConsumerService {
    /// `reader` is the call's, at some revision.
    pub(super) fn tagged(&self, call: &Call, reader: Reader, want: &Want) -> Arc<Tagged> {
        let key = (call.actor().token, want.clone(), [reader.revision(), call.revision()]);
        let tagged = self.outcomes.tags.get_or(&key, || {
            let plans = reader.summarise(want)?;
            let bytes = 32 * plans.uses.len();
            Ok((Arc::new(Tagged { tag: tag(plans.fingerprint), plans, error: None }), bytes))
        });
        tagged.unwrap_or_else(|error| {
            Tagged { tag: failure(&error).0, plans: PlanSummary::default(), error: Some(error) }.into()
        })
    }

    /// The outcome as JSON. `tagged` is this caller's own, so its rights have been checked.
    pub(super) fn outcome(&self, call: &Call, reader: Reader, want: &Want, tagged: &Tagged) -> Result<Arc<RawValue>> {
        tagged.error.clone().map_or(Ok(()), Err)?;
        if !tagged.plans.is_labelled {
            reader.require_contact()?;
        }
        self.outcomes.plans.get_or(&(tagged.tag.clone(), [reader.revision(), call.revision()]), || {
            let json =
                raw(&Outcome::Plans(self.renderer.plans(reader, &want.reference, &want.scopes, want.context)?));
            let bytes = json.get().len();
            Ok((json.into(), bytes))
        })
    }
}
