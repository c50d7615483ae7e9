//! What a decision would change for consumers.

use super::Decision;
use super::links::reach_both;
use super::projects::looked_up;
use crate::model::{Context, Result, Staged, Store};
use crate::render::usage::Served;
use crate::render::{Plan, View};
use crate::state::{NOW, State};

/// Every labelled version that would render differently: those moved, and those that take them in.
pub fn changed_prompts(before: &State, decision: &Decision, stored: &dyn Store) -> Result<Vec<Served>> {
    let store = Staged { blobs: &decision.blobs, stored };
    let mut changed = Vec::new();
    for served in reach_both(before, &decision.state, &decision.touched, &decision.events) {
        let plans = |view: View| {
            let variants = view.variants(&served.reference).unwrap_or_default().into_iter();
            let both = |selection| -> Result<_> {
                let plan = |context| Plan::new(&selection, context, &store);
                Ok((
                    plan(Context::Chat)?,
                    plan(Context::Workflow)?,
                    looked_up(view.state, &selection, &decision.events),
                ))
            };
            variants.map(|(buckets, selection)| Ok((buckets, both(selection)?))).collect()
        };
        let old: Result<Vec<_>> = served.with_view(before, NOW, plans);
        let new: Result<Vec<_>> = served.with_view(&decision.state, NOW, plans);
        if old? != new? {
            changed.push(served);
        }
    }
    Ok(changed)
}
