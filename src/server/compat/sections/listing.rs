//! Sections as the section API lists them, and the edits that bring a changed list back.
//!
//! A list spells out defaults and numbers the sections that have no `order`. Sending that back must change nothing.

use indexmap::IndexMap;
use serde_json::{Number, Value};

use crate::formats::sectioned::{section_to_json, sections_from_json, variables_to_json};
use crate::model::edit::Edit;
use crate::model::{Code, Content, Error, Object, Result, Section, Variable, Warning};
use crate::render::tokens;

const PREVIEW: &str = "content_preview";
const PREVIEW_CHARACTERS: usize = 80;

/// The sections in rendering order, each with the order that the list shows.
fn placed(content: &Content) -> Vec<(&Section, Number)> {
    let sorted = content.system.sorted().into_iter().enumerate();
    sorted.map(|(index, section)| (section, section.order.clone().unwrap_or(index.into()))).collect()
}

pub fn list(content: &Content, include_content: bool) -> Vec<Object> {
    let entry = |(section, order): (&Section, Number)| {
        let mut fields = section_to_json(&Section { order: Some(order), ..section.spelled_out() });
        // Stated even where the name implies it, so that it survives a rename in the list.
        fields.extend(section.skip_if_blank.clone().map(|variable| ("skip_if_blank".into(), variable.into())));
        fields.insert("token_estimate".into(), tokens::estimate(section.text()).into());
        if !include_content {
            fields.retain(|key, _| key != "content" && key != "order");
            fields.insert(PREVIEW.into(), section.text().chars().take(PREVIEW_CHARACTERS).collect::<String>().into());
        }
        fields
    };
    placed(content).into_iter().map(entry).collect()
}

pub fn read_sections(mut sections: Vec<Object>, warnings: &mut Vec<Warning>) -> Result<Vec<Section>> {
    for (index, section) in sections.iter_mut().enumerate() {
        if section.shift_remove(PREVIEW).is_some() && !section.contains_key("content") {
            let error = Error::new(Code::InvalidField, "this is a preview, and saving it would erase the text");
            return Err(error.in_field(format!("sections[{index}]")).hint("list with include_content=true"));
        }
    }
    sections_from_json(sections, warnings)
}

fn is_same(a: &Number, b: &Number) -> bool {
    a.as_f64() == b.as_f64()
}

/// Stores the orders that the list shows, so that a new order is relative to them. Not if that would move a section.
pub fn pin_orders(content: &Content) -> Vec<Edit> {
    let placed = placed(content);
    if !placed.is_sorted_by_key(|(_, order)| order.as_f64()) || placed.iter().all(|(it, _)| it.order.is_some()) {
        return Vec::new();
    }
    let pinned = placed.into_iter().map(|(section, order)| Section { order: Some(order), ..section.clone() });
    vec![Edit::Replace(pinned.collect())]
}

pub fn update(content: &Content, given: &Section) -> Vec<Edit> {
    let shown = placed(content).into_iter().find(|(section, _)| section.name == given.name).map(|(_, order)| order);
    let order = given.order.clone().filter(|order| !shown.is_some_and(|shown| is_same(&shown, order)));
    let pins = if order.is_some() { pin_orders(content) } else { Vec::new() };
    pins.into_iter().chain([Edit::Set(Section { order, ..given.clone() })]).collect()
}

pub fn replace(content: &Content, given: &[Section]) -> Edit {
    let placed = placed(content);
    let is_in_place = placed.len() == given.len()
        && placed.iter().zip(given).all(|((section, shown), new)| {
            section.name == new.name && new.order.as_ref().is_some_and(|order| is_same(order, shown))
        });
    let mut by_name: IndexMap<&str, &Section> = content.system.iter().map(|it| (it.name.as_str(), it)).collect();
    let settle = |new: &Section| {
        let Some(&old) = by_name.get(new.name.as_str()) else { return new.clone() };
        let order = if is_in_place { old.order.clone() } else { new.order.clone() };
        // This API's editors do not know of layers, and must not open a section to them by leaving the field out.
        let overridable = new.overridable.clone().or_else(|| old.overridable.clone());
        let new = Section { order, overridable, ..new.clone() };
        if new.spelled_out() == old.spelled_out() { old.clone() } else { new }
    };
    let settled: Vec<Section> = given.iter().map(settle).collect();
    if !is_in_place {
        return Edit::Replace(settled);
    }
    // The stored list need not be sorted. Each name keeps its place in it.
    by_name.extend(settled.iter().map(|section| (section.name.as_str(), section)));
    Edit::Replace(by_name.into_values().cloned().collect())
}

/// Keeps what this API's form of a declaration cannot say, such as its type.
pub fn declare(content: &Content, given: &IndexMap<String, Variable>) -> Option<Edit> {
    let shown = |variables: &IndexMap<String, Variable>| -> Vec<Value> {
        variables_to_json(&Content { variables: Some(variables.clone()), ..Content::default() })
    };
    let mut variables = given.clone();
    let before = variables_to_json(content);
    if shown(given) == before {
        return None;
    }
    for ((key, variable), now) in variables.iter_mut().zip(shown(given)) {
        match content.variables.as_ref().and_then(|old| old.get_full(key)) {
            Some((index, _, old)) if before[index] == now => variable.clone_from(old),
            Some((_, _, old)) => (variable.kind, variable.thread) = (old.kind, old.thread),
            None => {}
        }
    }
    Some(Edit::Variables(variables))
}
