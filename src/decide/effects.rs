//! What a decision would change for consumers.

use super::Decision;
use super::links::reach;
use crate::model::{Context, Result, Staged, Store};
use crate::render::usage::Served;
use crate::render::{Plan, View};
use crate::state::{NOW, State};

/// Every labelled version that would render differently: those moved, and those whose text takes them in.
pub fn changed_prompts(before: &State, decision: &Decision, stored: &dyn Store) -> Result<Vec<Served>> {
    let store = Staged { blobs: &decision.blobs, stored };
    let mut reached = reach(before, &decision.state, &decision.touched);
    // A label that is removed is only in the state before.
    reached.extend(reach(
        before,
        before,
        decision.touched.iter().filter(|(id, _)| (id.0 as usize) < before.prompts.len()),
    ));
    let mut changed = Vec::new();
    for served in reached {
        let plans = |view: View| {
            let Ok(selection) = view.select(&served.reference) else { return Ok(None) };
            Ok(Some((Plan::new(&selection, Context::Chat, &store)?, Plan::new(&selection, Context::Workflow, &store)?)))
        };
        let (old, new): (Result<_>, Result<_>) =
            (served.with_view(before, NOW, plans), served.with_view(&decision.state, NOW, plans));
        if old? != new? {
            changed.push(served);
        }
    }
    Ok(changed)
}
