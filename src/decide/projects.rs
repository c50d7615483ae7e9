//! Projects. Templates read them, so changing one is a promotion of every label that may look it up.

use indexmap::IndexSet;
use serde_json::Value;

use super::Step;
use crate::model::{Code, Digest, DocumentKind, Error, Event, Permission, PromptId, Result, Scope};
use crate::render::Selection;
use crate::state::{NOW, State};

/// The lines that have a version which may look up a project that `events` change.
pub(super) fn readers(state: &State, events: &[Event]) -> IndexSet<(PromptId, Scope)> {
    let mut readers = IndexSet::new();
    for project in events.iter().filter_map(Event::project) {
        for prompt in &state.prompts {
            // Not only the labelled versions: another prompt may include any of them by number.
            let reading = prompt.lines().filter(|line| line.versions.iter().any(|it| it.facts.may_look_up(project)));
            readers.extend(reading.map(|line| (prompt.id, line.scope.clone())));
        }
    }
    readers
}

/// The projects that a selection depends on. A computed id counts only for those that `events` change: were it to
/// count for all, any project's change would make every proposal for this prompt stale.
pub(super) fn looked_up(state: &State, selection: &Selection, events: &[Event]) -> Vec<Option<Digest>> {
    let ids = selection.picks().flat_map(|pick| &pick.version.facts.projects).flat_map(|id| match id {
        Some(id) => vec![id.as_str()],
        None => events.iter().filter_map(Event::project).collect(),
    });
    ids.map(|id| state.document(DocumentKind::Project, id, NOW).copied()).collect()
}

impl Step<'_> {
    pub(super) fn check_project(&self, body: Option<&Value>) -> Result<()> {
        let may_propose = self.caller.require_unlimited(Permission::Update).is_ok();
        self.promote_or_propose(self.caller.require_unlimited(Permission::Promote), may_propose)?;
        if body.is_some_and(|body| !body.is_object()) {
            return Err(Error::new(Code::InvalidProject, "a project is a JSON object"));
        }
        Ok(())
    }

    /// No render could use a new project before, so a lock lets it in.
    pub(super) fn only_adds_projects(&self) -> bool {
        let is_new = |id| self.before.state.document(DocumentKind::Project, id, NOW).is_none();
        self.touched.is_empty() && self.events.iter().filter_map(Event::project).all(is_new)
    }
}
