//! The whole registry at two moments, compared. This reads timelines and no commit, so what was changed and
//! changed back does not show.

use serde_json::{Value, json};

use super::Reader;
use super::filter::{Names, places};
use crate::api::audit::{Changes, ListChanges, RegistryChange};
use crate::api::page_size;
use crate::model::name::quoted;
use crate::model::{At, Code, Digest, DocumentKind, Error, Name, Permission, Result, encode, limits};
use crate::state::{Line, Position, Prompt};

/// Stands for the documents in a cursor. No prompt can have this name.
const DOCUMENTS: &str = "@";

/// A change, and where to get the stored text that it still lacks. That is read only for the page that it is on.
enum Found<'a> {
    Whole(RegistryChange),
    Label(RegistryChange, &'a Name, &'a Line, Option<u32>, &'a Position),
    Document(DocumentKind, &'a str, [Option<&'a Digest>; 2]),
}

impl Found<'_> {
    fn header(&self) -> Option<(&Option<Name>, &Value, &Value)> {
        match self {
            Self::Whole(change) if change.scope.is_none() => Some((&change.name, &change.before, &change.after)),
            _ => None,
        }
    }
}

struct Comparison<'a> {
    reader: Reader<'a>,
    moments: [u64; 2],
    names: Option<Names>,
}

impl<'a> Comparison<'a> {
    fn earlier_and_later(&self) -> [u64; 2] {
        let [from, to] = self.moments;
        [from.min(to), from.max(to)]
    }

    /// The shared prompt of this name at the later moment, and every user's template. Users who did the same to their
    /// templates, such as creating them, have one entry for that.
    fn of_name(&self, name: &Name) -> Vec<Found<'a>> {
        let [earlier, later] = self.earlier_and_later();
        let Reader { state, caller, .. } = self.reader;
        let is_in_sight = |prompt: &&Prompt| {
            prompt
                .lines()
                .any(|line| line.newest(later).is_some() && caller.may_see(prompt.name_at(later), &line.scope))
        };
        // One that was renamed out of the caller's sight is listed under its old name, because a cursor holds the name.
        let gone = state.named(name, earlier).filter(|prompt| prompt.name_at(later) != name && !is_in_sight(prompt));
        let found = state.named(name, later).filter(is_in_sight).chain(gone).flat_map(|prompt| self.of_prompt(prompt));
        let (mut headers, lines): (Vec<_>, Vec<_>) = found.partition(|found| found.header().is_some());
        headers.dedup_by(|one, other| one.header() == other.header());
        headers.into_iter().chain(lines).collect()
    }

    fn of_prompt(&self, prompt: &'a Prompt) -> Vec<Found<'a>> {
        let caller = self.reader.caller;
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
            // This entry has no scope, so it leaves out a template's description, which is its owner's.
            let details = header.filter(|_| prompt.owner.is_none()).map(|it| it.details.clone()).unwrap_or_default();
            json!(header.map(|it| json!({
                "name": it.name,
                "default_label": it.default_label,
                "archived": it.archived,
                "description": details.description,
                "tags": details.tags,
            })))
        });
        lines.retain(|line| sees(line, later));
        let name = if lines.is_empty() { old_name } else { name };
        let header =
            RegistryChange { kind: "prompt".into(), name: Some(name.clone()), before, after, ..Default::default() };
        let header = (header.before != header.after).then_some(Found::Whole(header));
        header.into_iter().chain(lines.into_iter().flat_map(|line| self.of_line(name, line))).collect()
    }

    fn of_line(&self, name: &'a Name, line: &'a Line) -> Vec<Found<'a>> {
        let reads_drafts = self.reader.caller.reads_drafts(name, &line.scope);
        let change = |kind: &str, [before, after]: [Value; 2]| {
            let name = Some(name.clone());
            let scope = Some(line.scope.clone());
            RegistryChange { kind: kind.into(), name, scope, before, after, ..Default::default() }
        };
        let versions = self.moments.map(|at| {
            // A version counts from the moment at which the caller could first read it.
            let readable = line.versions_at(at).filter(|version| reads_drafts || !version.is_draft(at));
            json!(readable.enumerate().last().map(|(index, it)| json!({"latest": it.number, "count": index + 1})))
        });
        let mut found =
            Vec::from_iter((versions[0] != versions[1]).then(|| Found::Whole(change("versions", versions))));
        for (label, _) in &line.labels {
            let [before, after] = self.moments.map(|at| line.position(label, at));
            if before.map(|it| (it.version, &it.split)) != after.map(|it| (it.version, &it.split)) {
                let moved =
                    RegistryChange { label: Some(label.clone()), ..change("label", [before, after].map(shown)) };
                found.push(match after {
                    Some(after) => Found::Label(moved, name, line, before.and_then(|it| it.version), after),
                    None => Found::Whole(moved),
                });
            }
        }
        found
    }

    fn may_read(&self, kind: DocumentKind, id: &str) -> bool {
        match kind {
            // `with_text` leaves out those that do not concern the caller.
            DocumentKind::Policy => true,
            DocumentKind::Project => self.reader.caller.may_in_some_scope(Permission::ProjectRead, id),
            _ => self.reader.caller.may_everywhere(Permission::AuditRead),
        }
    }

    fn of_documents(&self) -> Vec<Found<'a>> {
        let documents = self.reader.state.documents().iter().filter(|_| self.names.is_none());
        let changed = documents.filter_map(|((kind, id), history)| {
            let bodies = self.moments.map(|at| history.at(at)?.as_ref());
            let is_listed = bodies[0] != bodies[1] && self.may_read(*kind, id);
            is_listed.then_some(Found::Document(*kind, id, bodies))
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

/// A cursor is `FROM|TO|GIVEN|GROUP`: how many changes were given of one prompt, or of the documents.
fn read_cursor(cursor: &str) -> Result<([At; 2], usize, &str)> {
    let read = || {
        let [from, to, given, group] = cursor.split('|').collect::<Vec<_>>()[..] else { return None };
        Some(([from.parse().ok()?, to.parse().ok()?], given.parse().ok()?, group))
    };
    read().ok_or_else(|| Error::new(Code::InvalidCursor, format!("{} is not the `next` of a page", quoted(cursor))))
}

impl Reader<'_> {
    pub fn changes(self, request: &ListChanges) -> Result<Changes> {
        let first = ([request.from, request.to.unwrap_or(At::Revision(self.state.revision()))], 0, "");
        let ([from, to], given, start) = request.after.as_deref().map_or(Ok(first), read_cursor)?;
        let from = self.at(Some(from))?.at;
        let to = self.at(Some(to))?.at;
        let names = request.name.as_ref().map(|name| Names::new(self, name)).transpose()?;
        let comparison = Comparison { reader: self, moments: [from, to], names };

        let names = self.state.names_from(start).take_while(|_| start != DOCUMENTS);
        let groups = names
            .map(|name| (&**name, comparison.of_name(name)))
            .chain(std::iter::once_with(|| (DOCUMENTS, comparison.of_documents())));
        let mut changes = Vec::new();
        let mut bytes = 0;
        for (group, found) in groups {
            for (index, found) in found.into_iter().enumerate().skip(if group == start { given } else { 0 }) {
                if changes.len() == page_size(request.limit) || bytes > limits::REQUEST_BYTES {
                    return Ok(Changes { from, to, changes, next: Some(format!("{from}|{to}|{index}|{group}")) });
                }
                let change = self.with_text(found)?;
                if change.before == change.after && change.kind == DocumentKind::Policy.as_str() {
                    continue;
                }
                bytes += encode(&change).len();
                changes.push(change);
            }
        }
        Ok(Changes { from, to, changes, next: None })
    }

    fn with_text(self, found: Found) -> Result<RegistryChange> {
        Ok(match found {
            Found::Whole(change) => change,
            Found::Label(change, name, line, from, target) => {
                RegistryChange { diffs: self.diffs(name, line, from, &target.versions(), None)?, ..change }
            }
            Found::Document(kind, id, bodies) => {
                let [before, after] =
                    bodies.map(|body| body.map_or(Ok(Value::Null), |it| self.shown_document(kind, it)));
                let kind = kind.to_string();
                let id = Some(id.into());
                RegistryChange { kind, id, before: before?, after: after?, ..Default::default() }
            }
        })
    }
}
