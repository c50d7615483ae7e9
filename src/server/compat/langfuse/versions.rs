//! A prompt's versions as Langfuse sees them: those of its base that are not withdrawn.

use super::wire::{LATEST, Type};
use crate::model::{Error, ErrorKind, Label, Name, Reference, Result};
use crate::query::{Version, VisibleLine};

/// The name in a path. No prompt has an invalid one.
pub fn name_in_path(text: &str) -> Result<Name> {
    text.parse().map_err(|error: Error| error.with_kind(ErrorKind::NotFound))
}

/// Nor an invalid label.
pub fn label_in_query(text: &str) -> Result<Label> {
    text.parse().map_err(|error: Error| error.with_kind(ErrorKind::NotFound))
}

/// The version that holds `label`, and the label unless it is the computed one.
pub fn labelled<'a>(line: VisibleLine<'a>, label: &str) -> Result<(Option<&'a Label>, &'a Version)> {
    if label == LATEST {
        return Ok((None, line.newest().map_err(|error| error.hint("`latest` can be a draft"))?));
    }
    line.labelled(&label_in_query(label)?).map(|(label, version)| (Some(label), version))
}

/// With `latest`, if it is the newest.
pub fn labels_of<'a>(line: VisibleLine<'a>, version: &Version) -> impl Iterator<Item = &'a str> {
    let held = line.labels().filter(|(_, held)| held.number == version.number).map(|(label, _)| &**label);
    held.chain(line.is_newest(version).then_some(LATEST))
}

pub fn id_of(name: &Name, version: u32) -> String {
    Reference::version(name, version).to_string()
}

/// `None` if the content was erased.
pub fn type_of<'a>(line: VisibleLine<'a>, version: &'a Version) -> Result<Option<Type>> {
    Ok(line.is_chat(version)?.map(|is_chat| if is_chat { Type::Chat } else { Type::Text }))
}
