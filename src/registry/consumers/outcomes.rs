//! What a want gives, and its tag.
//!
//! Each commit asks for the tag of every followed want, so a tag comes from the selection, not from the text.

use std::sync::Arc;

use indexmap::IndexSet;
use serde_json::value::RawValue;

use super::raw;
use crate::api::FetchPlan;
use crate::api::consumers::{Outcome, Tag, Want};
use crate::model::{At, Digest, Error, Label, Name, Permission, Problem, Result, Scopes, Store, TokenId, encode};
use crate::registry::cache::Bounded;
use crate::registry::catalogue::model_status;
use crate::registry::reads::require_version;
use crate::registry::{Call, Registry};
use crate::render::{Selection, View};

pub const TAG_BYTES: usize = 32;

pub struct Summary {
    pub tag: Tag,
    pub versions: Vec<u32>,
    pub label: Option<Label>,
    pub uses: Vec<Name>,
    pub error: Option<Error>,
}

/// The instances of an application ask for the same at the same moment.
pub struct Outcomes {
    /// By token, and by the revisions read and newest: its grants and drafts are judged at that.
    summaries: Bounded<(Option<TokenId>, Want, [u64; 2]), Arc<Summary>>,
    /// By both revisions too: receipts name the one, and text may have been erased by the other.
    plans: Bounded<(Tag, [u64; 2]), Arc<RawValue>>,
}

impl Outcomes {
    pub fn new() -> Self {
        Self { summaries: Bounded::new(8 << 20), plans: Bounded::new(32 << 20) }
    }

    pub fn clear(&self) {
        self.summaries.clear();
        self.plans.clear();
    }
}

fn tag(bytes: impl AsRef<[u8]>) -> Tag {
    format!("{:.TAG_BYTES$}", Digest::of(bytes)).into()
}

pub fn failure(error: &Error) -> (Tag, Arc<RawValue>) {
    let json = raw(&Outcome::Error(Problem::from(error).into()));
    (tag(json.get()), json.into())
}

impl Registry {
    pub(super) fn summary(&self, call: &Call, want: &Want, at: u64) -> Arc<Summary> {
        let key = (call.caller.actor.token, want.clone(), [at, call.state.revision]);
        let summary = self.consumers.outcomes.summaries.get_or(&key, || {
            self.summarise(call, want, at).map(|summary| {
                let bytes = 32 * summary.uses.len();
                (Arc::new(summary), bytes)
            })
        });
        summary.unwrap_or_else(|error| {
            let (versions, label, uses) = Default::default();
            Summary { tag: failure(&error).0, versions, label, uses, error: Some(error) }.into()
        })
    }

    fn summarise(&self, call: &Call, want: &Want, at: u64) -> Result<Summary> {
        let scopes = want.scopes.named()?;
        call.caller.require_read(&want.reference.name, &scopes)?;
        let variants = View { state: &call.state, at, scopes: &scopes }.variants(&want.reference)?;
        // All that a `Planned` follows from, but for the revision in its receipt: an older one reproduces the same.
        let mut inputs = encode(&(self.history(), want.context));
        for (buckets, selection) in &variants {
            let own = selection.root().own();
            require_version(&call.caller, own.name, own.scope, own.version)?;
            // No label keeps a version that is named by number from being erased.
            for pick in selection.picks().filter(|pick| pick.label.is_none()) {
                self.stored.content(&pick.version.content)?;
            }
            let picks = selection.picks().map(|pick| (pick.prompt.id, pick.scope, pick.version.number, pick.label));
            let model = selection.model().map(|it| model_status(call.state.catalogue(at), it, own.version.facts.kind));
            let picks: Vec<_> = picks.collect();
            inputs.extend(encode(&(buckets, selection.is_split(), Digest::of(selection.key()), picks, model)));
        }
        let selections = || variants.iter().map(|(_, selection)| selection);
        let versions: IndexSet<_> = selections().map(|it| it.root().own().version.number).collect();
        let uses: IndexSet<_> = selections().flat_map(Selection::picks).map(|pick| pick.name).collect();
        let uses = uses.into_iter().filter(|name| call.caller.may_in_some_scope(Permission::Read, name));
        Ok(Summary {
            tag: tag(inputs),
            versions: versions.into_iter().collect(),
            label: variants[0].1.root().own().label.cloned(),
            uses: uses.cloned().collect(),
            error: None,
        })
    }

    /// The outcome as JSON. `summary` is this caller's own, so its rights have been checked.
    pub(super) fn outcome(&self, call: &Call, want: &Want, at: u64, summary: &Summary) -> Result<Arc<RawValue>> {
        summary.error.clone().map_or(Ok(()), Err)?;
        self.consumers.outcomes.plans.get_or(&(summary.tag.clone(), [at, call.state.revision]), || {
            let Want { reference, scopes: Scopes { project, agent, user }, context } = want.clone();
            let request = FetchPlan { reference, context, key: None, project, agent, user, at: Some(At::Revision(at)) };
            let json = raw(&Outcome::Plans(self.plans(call, request)?));
            let bytes = json.get().len();
            Ok((json.into(), bytes))
        })
    }
}
