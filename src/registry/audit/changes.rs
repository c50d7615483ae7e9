//! The whole registry at two moments, compared. This reads timelines and no commit, so what was changed and
//! changed back does not show.

use serde_json::{Value, json};

use super::filter::{Names, places};
use crate::api::audit::{Changes, ListChanges, RegistryChange};
use crate::api::page_size;
use crate::model::name::quoted;
use crate::model::{At, Caller, Code, Digest, DocumentKind, Error, Name, Permission, Result, encode, limits};
use crate::registry::{Call, Registry};
use crate::state::{Line, Position, Prompt};

/// Stands for the documents in a cursor. No prompt can have this name.
const DOCUMENTS: &str = "@";

/// A change, and where to get the stored text that it still lacks. That is read only for the page that it is on.
enum Found<'a> {
    Whole(RegistryChange),
    Label(RegistryChange, &'a Line, Option<u32>, &'a Position),
    Document(DocumentKind, &'a str, [Option<&'a Digest>; 2]),
}

struct Comparison<'a> {
    call: &'a Call,
    moments: [u64; 2],
    names: Option<Names>,
}

impl<'a> Comparison<'a> {
    fn earlier_and_later(&self) -> [u64; 2] {
        let [from, to] = self.moments;
        [from.min(to), from.max(to)]
    }

    fn of_prompt(&self, prompt: &'a Prompt) -> Vec<Found<'a>> {
        let caller = &*self.call.caller;
        let [earlier, later] = self.earlier_and_later();
        let [old_name, name] = [earlier, later].map(|at| prompt.name_at(at));
        let is_wanted = self.names.as_ref().is_none_or(|names| names.matches(name) || names.matches(old_name));
        if !is_wanted || places(prompt, &(earlier + 1..later + 1)).is_empty() {
            return Vec::new();
        }
        let mut lines: Vec<&Line> = prompt.layers().collect();
        lines.sort_by_key(|line| (line.scope.level(), &line.scope));
        lines.insert(0, &prompt.base);
        let sees = |line: &Line, at| line.newest(at).is_some() && caller.may_see(prompt.name_at(at), &line.scope);
        // A prompt that is renamed into or out of a reader's sight comes or goes, for that reader.
        let [before, after] = self.moments.map(|at| {
            let header = prompt.header.at(at).filter(|_| lines.iter().any(|line| sees(line, at)));
            json!(header.map(|it| json!({
                "name": it.name,
                "default_label": it.default_label,
                "archived": it.archived,
                "description": it.details.description,
                "tags": it.details.tags,
            })))
        });
        lines.retain(|line| sees(line, later));
        let name = if lines.is_empty() { old_name } else { name };
        let header =
            RegistryChange { kind: "prompt".into(), name: Some(name.clone()), before, after, ..Default::default() };
        let header = (header.before != header.after).then_some(Found::Whole(header));
        header.into_iter().chain(lines.into_iter().flat_map(|line| self.of_line(name, line))).collect()
    }

    fn of_line(&self, name: &Name, line: &'a Line) -> Vec<Found<'a>> {
        let may = |permission| self.call.caller.may(permission, name, &line.scope);
        let reads_drafts = may(Permission::Update);
        let reads_text = may(Permission::Update) || may(Permission::Read);
        let change = |kind: &str, [before, after]: [Value; 2]| {
            let name = Some(name.clone());
            let scope = Some(line.scope.clone());
            RegistryChange { kind: kind.into(), name, scope, before, after, ..Default::default() }
        };
        let versions = self.moments.map(|at| {
            let saved =
                (1..=line.newest(at).map_or(0, |it| it.number)).filter_map(|number| line.version_at(number, at));
            let readable = saved.filter(|it| reads_drafts || it.released.is_some_and(|since| since <= at));
            json!(readable.enumerate().last().map(|(index, it)| json!({"latest": it.number, "count": index + 1})))
        });
        let mut found =
            Vec::from_iter((versions[0] != versions[1]).then(|| Found::Whole(change("versions", versions))));
        for (label, _) in &line.labels {
            let [before, after] = self.moments.map(|at| line.position(label, at));
            if before.map(|it| (it.version, &it.split)) != after.map(|it| (it.version, &it.split)) {
                let moved =
                    RegistryChange { label: Some(label.clone()), ..change("label", [before, after].map(shown)) };
                found.push(match after.filter(|_| reads_text) {
                    Some(after) => Found::Label(moved, line, before.and_then(|it| it.version), after),
                    None => Found::Whole(moved),
                });
            }
        }
        found
    }

    fn of_documents(&self) -> Vec<Found<'a>> {
        let documents = self.call.state.documents.iter().filter(|_| self.names.is_none());
        let changed = documents.filter_map(|((shelf, id), history)| {
            let bodies = self.moments.map(|at| history.at(at)?.as_ref());
            let is_listed = bodies[0] != bodies[1] && may_read(&self.call.caller, *shelf, id);
            is_listed.then_some(Found::Document(*shelf, id, bodies))
        });
        changed.collect()
    }
}

fn shown(position: Option<&Position>) -> Value {
    json!(position.map(|Position { version, split, .. }| match split {
        Some(split) => json!({"version": version, "split": split.shares()}),
        None => json!({"version": version}),
    }))
}

fn may_read(caller: &Caller, shelf: DocumentKind, id: &str) -> bool {
    match shelf {
        DocumentKind::Policy => true,
        DocumentKind::Project => caller.may_in_some_scope(Permission::ProjectRead, id),
        _ => caller.may_everywhere(Permission::AuditRead),
    }
}

/// A cursor is `FROM|TO|GIVEN|GROUP`: how many changes were given of one prompt, or of the documents.
fn read_cursor(cursor: &str) -> Result<([At; 2], usize, &str)> {
    let read = || {
        let [from, to, given, group] = cursor.split('|').collect::<Vec<_>>()[..] else { return None };
        Some(([from.parse().ok()?, to.parse().ok()?], given.parse().ok()?, group))
    };
    read().ok_or_else(|| Error::new(Code::InvalidCursor, format!("{} is not the `next` of a page", quoted(cursor))))
}

impl Registry {
    pub fn changes(&self, call: &Call, request: &ListChanges) -> Result<Changes> {
        let first = ([request.from, request.to.unwrap_or(At::Revision(call.state.revision))], 0, "");
        let ([from, to], given, start) = request.after.as_deref().map_or(Ok(first), read_cursor)?;
        let from = self.revision_at(call, Some(from))?;
        let to = self.revision_at(call, Some(to))?;
        let names = request.name.as_ref().map(|name| Names::new(call, name)).transpose()?;
        let comparison = Comparison { call, moments: [from, to], names };

        let prompts = call.state.prompts_from(start, from.max(to)).take_while(|_| start != DOCUMENTS);
        let groups = prompts
            .map(|(prompt, header)| (&*header.name, comparison.of_prompt(prompt)))
            .chain(std::iter::once_with(|| (DOCUMENTS, comparison.of_documents())));
        let mut changes = Vec::new();
        let mut bytes = 0;
        for (group, found) in groups {
            for (index, found) in found.into_iter().enumerate().skip(if group == start { given } else { 0 }) {
                if changes.len() == page_size(request.limit) || bytes > limits::REQUEST_BYTES {
                    return Ok(Changes { from, to, changes, next: Some(format!("{from}|{to}|{index}|{group}")) });
                }
                let change = self.with_text(found)?;
                bytes += encode(&change).len();
                changes.push(change);
            }
        }
        Ok(Changes { from, to, changes, next: None })
    }

    fn with_text(&self, found: Found) -> Result<RegistryChange> {
        Ok(match found {
            Found::Whole(change) => change,
            Found::Label(change, line, from, target) => {
                RegistryChange { diffs: self.diffs(line, from, target)?, ..change }
            }
            Found::Document(shelf, id, bodies) => {
                let [before, after] =
                    bodies.map(|body| body.map_or(Ok(Value::Null), |it| self.shown_document(shelf, it)));
                let kind = shelf.to_string();
                let id = Some(id.into());
                RegistryChange { kind, id, before: before?, after: after?, ..Default::default() }
            }
        })
    }
}
