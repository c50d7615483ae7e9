//! Which version last changed each part of a version.

use indexmap::IndexMap;

use super::Reader;
use crate::api::audit::{Blame, BlamedPart, ShowBlame};
use crate::model::diff::diff;
use crate::model::{Content, Result, unless_erased};

/// A section, or else a field of the content.
type Part = (Option<String>, Option<String>);

fn changed_parts(before: &Content, after: &Content) -> impl Iterator<Item = Part> + use<> {
    diff(before, after).into_iter().map(|change| {
        let field = change.field.split('.').next().filter(|_| change.section.is_none()).map(String::from);
        (change.section, field)
    })
}

impl Reader<'_> {
    pub fn blame(self, request: &ShowBlame) -> Result<Blame> {
        let name = &request.reference.name;
        let line = self.at(request.at)?.line(name, &request.scope.clone().unwrap_or_default())?;
        let top = line.pick(&request.reference)?;
        let mut version = top;
        let mut content = self.history.content(&top.content)?;
        let mut found: IndexMap<Part, _> =
            changed_parts(&Content::default(), &content).map(|part| (part, None)).collect();
        let mut open = found.len();
        while let Some(parent) = version.parent.and_then(|number| line.line.version(number)).filter(|_| open > 0) {
            let Some(older) = unless_erased(self.history.content(&parent.content))? else { break };
            for part in changed_parts(&older, &content) {
                if let Some(slot @ None) = found.get_mut(&part) {
                    *slot = Some(version);
                    open -= 1;
                }
            }
            version = parent;
            content = older;
        }
        // What no step changed is as old as the last version that was reached.
        let parts = found.into_iter().map(|((section, field), changed_by)| {
            let or_earlier = changed_by.is_none() && version.parent.is_some();
            let by = changed_by.unwrap_or(version);
            let saved = line.saved(by)?;
            Ok(BlamedPart { section, field, version: by.number, saved, or_earlier })
        });
        Ok(Blame { name: name.clone(), version: top.number, parts: parts.collect::<Result<_>>()? })
    }
}
