//! The three-way merge of a file with edits made through the API.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::typed;
use crate::model::name::quoted;
use crate::model::{Code, Content, Details, Error, Place, Result, Sections};

pub const HOW_TO_SETTLE: &str = "make the file agree with the live version (`promptd show` prints it), \
    or let the file win with `promptd reload --force` or `promptd push --force`";
/// Characters shown before the first one in which two texts differ.
const LEAD: usize = 20;

/// Applies to `live` what changed from `base`, the file as last accepted, to `file`. Where both changed the same
/// field differently, the error lists every such field with both its values.
pub fn merge(base: &Content, file: &Content, live: &Content) -> Result<Content> {
    let (merged, conflicts) = combine(base, file, live);
    Error::all(conflicts).and(merged).map_err(|error| error.hint(HOW_TO_SETTLE))
}

/// As `merge`, but the file wins each conflict. Live edits of other fields stay, if they go with the result.
pub fn merge_forced(base: &Content, file: &Content, live: &Content) -> Content {
    combine(base, file, live).0.unwrap_or_else(|_| file.clone())
}

/// The merged content, which has the file's side of each conflict, and the conflicts.
fn combine(base: &Content, file: &Content, live: &Content) -> (Result<Content>, Vec<Error>) {
    let [base, file, live] = [base, file, live].map(|content| json!(content));
    let mut conflicts = Vec::new();
    let merged = Sides { base: Some(&base), file: Some(&file), live: Some(&live) }.merge(&[], &mut conflicts);
    let content = typed(&merged.unwrap_or_default()).and_then(|content: Content| content.validate().map(|()| content));
    let content = content.map_err(|error| {
        let message = format!("the file and the live version do not go together: {}", error.message);
        Error::new(Code::MergeConflict, message).at(&error.place)
    });
    (content, conflicts)
}

/// Details change nothing that consumers run, so here the file wins wherever it changed.
pub fn merge_details(base: &Details, file: &Details, live: &Details) -> Details {
    let description = if file.description == base.description { live } else { file }.description.clone();
    Details { description, tags: if file.tags == base.tags { live } else { file }.tags.clone() }
}

/// `==`, but the order of keys counts.
fn same(a: Option<&Value>, b: Option<&Value>) -> bool {
    match (a, b) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(Some(a), Some(b)))
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(Some(a), Some(b)))
        }
        _ => a == b,
    }
}

type Members = IndexMap<String, Value>;

/// How a value is cut into members that merge on their own.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Fields,
    Sections,
    Tools,
    /// Messages have no names, so they are matched only while their roles stay as they are.
    Messages,
}

impl Cut {
    fn at(path: &[&str]) -> Self {
        match path {
            ["system"] | ["messages", _, "content"] => Self::Sections,
            ["tools"] => Self::Tools,
            ["messages"] => Self::Messages,
            _ => Self::Fields,
        }
    }

    fn members(self, value: &Value) -> Option<Members> {
        let name = |item: &Value| item.get("function").unwrap_or(item)["name"].as_str().map(String::from);
        match (self, value) {
            (Self::Fields, Value::Object(fields)) => Some(fields.clone().into_iter().collect()),
            (Self::Sections, Value::String(text)) => {
                self.members(&json!([{"name": Sections::BARE_NAME, "content": text}]))
            }
            (Self::Sections | Self::Tools, Value::Array(items)) => {
                items.iter().map(|item| Some((name(item)?, item.clone()))).collect()
            }
            (Self::Messages, Value::Array(items)) => {
                Some(items.iter().enumerate().map(|(index, item)| (index.to_string(), item.clone())).collect())
            }
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Sides<'a> {
    base: Option<&'a Value>,
    file: Option<&'a Value>,
    live: Option<&'a Value>,
}

impl Sides<'_> {
    fn merge(self, path: &[&str], conflicts: &mut Vec<Error>) -> Option<Value> {
        let Self { base, file, live } = self;
        if same(file, base) || same(file, live) {
            return live.cloned();
        }
        if same(live, base) || base.is_none() && spells_out_default(path, live) {
            return file.cloned();
        }
        if base.is_none() && spells_out_default(path, file) {
            return live.cloned();
        }
        let cut = Cut::at(path);
        let Some([base, file, live]) = self.members(cut, path) else {
            conflicts.push(conflict(path, self));
            return file.cloned();
        };
        let moved = |side: &Members| !shared(side, &base).eq(shared(&base, side));
        if cut != Cut::Fields && moved(&file) && moved(&live) && !shared(&file, &live).eq(shared(&live, &file)) {
            let [file, live] = [&file, &live].map(|side| json!(side.keys().collect::<Vec<_>>()));
            conflicts.push(conflict(path, Sides { base: self.base, file: Some(&file), live: Some(&live) }));
        }
        let keys = if moved(&file) { interleave(&file, &live) } else { interleave(&live, &file) };
        let members = keys.into_iter().filter_map(|key| {
            let sides = Sides { base: base.get(key), file: file.get(key), live: live.get(key) };
            Some((key.to_owned(), sides.merge(&[path, &[key]].concat(), conflicts)?))
        });
        Some(if cut == Cut::Fields {
            Value::Object(members.collect())
        } else {
            members.map(|(_, item)| item).collect()
        })
    }

    fn members(self, cut: Cut, path: &[&str]) -> Option<[Members; 3]> {
        // Content leaves these out when they are empty. Anything else that is absent was removed, or is new.
        let empty_if_absent = matches!(path, [field] if !matches!(*field, "variables" | "config" | "messages"))
            || path.last() == Some(&"extra");
        let members = |side: Option<&Value>, optional: bool| match side {
            Some(value) => cut.members(value),
            None => optional.then(Members::new),
        };
        let base = members(self.base, empty_if_absent || path == ["variables"])?;
        let file = members(self.file, empty_if_absent)?;
        let live = members(self.live, empty_if_absent)?;
        let roles = |side: &Members| side.values().map(|message| message["role"].clone()).collect::<Vec<_>>();
        (cut != Cut::Messages || roles(&base) == roles(&file) && roles(&base) == roles(&live))
            .then_some([base, file, live])
    }
}

/// Editors that save a whole list write out each flag of a section, also those that nobody touched.
fn spells_out_default(path: &[&str], value: Option<&Value>) -> bool {
    let default = match path {
        ["system", _, "enabled"] => json!(true),
        ["system", _, "chat_only" | "workflow_only" | "cache_break"] => json!(false),
        ["system", _, "cache_break_reason"] => json!(""),
        _ => return false,
    };
    value == Some(&default)
}

/// The keys of `side` that `other` has too, in the order of `side`.
fn shared<'a>(side: &'a Members, other: &'a Members) -> impl Iterator<Item = &'a String> {
    side.keys().filter(|key| other.contains_key(*key))
}

/// The keys of `leading` in order, with each key that only `other` has after the one that it follows there.
fn interleave<'a>(leading: &'a Members, other: &'a Members) -> Vec<&'a str> {
    let mut followers: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
    let mut last_shared = None;
    for key in other.keys() {
        if leading.contains_key(key) {
            last_shared = Some(key.as_str())
        } else {
            followers.entry(last_shared).or_default().push(key)
        }
    }
    let mut keys = followers.remove(&None).unwrap_or_default();
    for key in leading.keys() {
        keys.push(key);
        keys.extend(followers.remove(&Some(key.as_str())).unwrap_or_default());
    }
    keys
}

fn conflict(path: &[&str], Sides { base, file, live }: Sides) -> Error {
    let (section, field) = match path {
        ["system", section, field @ ..] | ["messages", _, "content", section, field @ ..] => (Some(*section), field),
        _ => (None, path),
    };
    let text = |value: &Value| {
        let value = value.get("content").filter(|_| section.is_some()).unwrap_or(value);
        value.as_str().map_or_else(|| value.to_string(), Into::into)
    };
    let file = file.map(text);
    let live = live.map(text);
    let alike = file.iter().zip(&live).flat_map(|(a, b)| a.chars().zip(b.chars())).take_while(|(a, b)| a == b).count();
    let skipped = alike.saturating_sub(LEAD);
    let describe = |side: Option<String>| match side {
        Some(text) if skipped > 0 => format!("has ...{}", quoted(&text.chars().skip(skipped).collect::<String>())),
        Some(text) => format!("has {}", quoted(&text)),
        None => "removed it".into(),
    };
    let verb = if base.is_some() { "changed" } else { "added" };
    let message =
        format!("both sides {verb} this: the file {}, and the live version {}", describe(file), describe(live));
    let field = Some(field.join(".").escape_debug().to_string()).filter(|field| !field.is_empty());
    let field = if let ["messages", index, ..] = path { Some(format!("messages[{index}]")) } else { field };
    Error::new(Code::MergeConflict, message).at(&Place { section: section.map(Into::into), field, ..Place::default() })
}
