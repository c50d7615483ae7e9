//! What a consumer's plans follow from, without their text.

use indexmap::IndexSet;

use super::Reader;
use crate::api::consumers::Want;
use crate::model::{Digest, Label, Name, Permission, Result, encode};
use crate::render::Selection;

/// Each commit asks for this of every plan that a consumer follows, so it comes from the selection alone.
#[derive(Default)]
pub struct PlanSummary {
    /// Of all that the plans follow from, but for the revision in their receipts: an older one reproduces the same.
    pub fingerprint: Digest,
    pub versions: Vec<u32>,
    pub label: Option<Label>,
    /// The prompt, and those that it includes or extends, if the caller may read them.
    pub uses: Vec<Name>,
    /// Whether a label points at each of `versions`, so that a node that is cut off may serve them.
    pub is_labelled: bool,
}

impl Reader<'_> {
    pub fn summarise(self, want: &Want) -> Result<PlanSummary> {
        // This gives no text, so it is the same on a node that is cut off.
        let variants = Self { is_cut_off: false, ..self }.select_variants(&want.reference, &want.scopes)?;
        let mut inputs = encode(&(self.history.id(), want.context));
        for (buckets, selected) in &variants {
            let selection = &selected.selection;
            // No label keeps a version that is named by number from being erased.
            for pick in selection.picks().filter(|pick| pick.label.is_none()) {
                self.history.content(&pick.version.content)?;
            }
            let picks: Vec<_> = selection
                .picks()
                .map(|pick| (self.state.stored_id(pick.prompt_id()), pick.scope, pick.version.number, pick.label))
                .collect();
            inputs.extend(encode(&(
                buckets,
                selection.is_split(),
                Digest::of(selection.key()),
                picks,
                selected.model_status(),
            )));
        }
        let selections = || variants.iter().map(|(_, selected)| &selected.selection);
        let versions: IndexSet<_> = selections().map(|it| it.root().own().version.number).collect();
        let uses: IndexSet<_> = selections().flat_map(Selection::picks).map(|pick| pick.name).collect();
        Ok(PlanSummary {
            fingerprint: Digest::of(inputs),
            versions: versions.into_iter().collect(),
            label: selections().next().and_then(|first| first.root().own().label.cloned()),
            uses: uses.into_iter().filter(|name| self.may_render_somewhere(name)).cloned().collect(),
            is_labelled: selections().all(|selection| self.is_labelled(selection.root().own())),
        })
    }

    pub fn may_render(self, want: &Want) -> bool {
        want.scopes.named().and_then(|scopes| self.caller.require_read(&want.reference.name, &scopes)).is_ok()
    }

    pub fn may_render_somewhere(self, name: &Name) -> bool {
        self.caller.may_in_some_scope(Permission::Read, name)
    }
}
