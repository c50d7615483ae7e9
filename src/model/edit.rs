//! Changes to part of a version. Each says what to change and not what the rest is, so it can be applied to
//! whatever version is current.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::name::{check_title, quoted};
use super::{Code, Content, Error, Object, Result, Section, Sections, Tool, Variable, limits, suggestion};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Edit {
    /// Changes the fields given of the section with this `name`. If it is inherited, this overrides it.
    Set(Section),
    /// Adds a section to `system`; at the end, unless it has an `order`.
    Add(Section),
    /// Removes the section with this name or, from a layer, its override.
    Remove(String),
    Rename {
        name: String,
        to: String,
    },
    /// Replaces all the sections of `system`.
    Replace(Vec<Section>),
    /// Replaces all declarations. Refused if that removes a variable that is in use.
    Variables(IndexMap<String, Variable>),
    /// Gives a setting this value. If it is inherited, this overrides it.
    SetSetting {
        name: String,
        value: Value,
    },
    /// Removes the setting with this name or, from a layer, its override.
    RemoveSetting(String),
    /// Merges these fields into a layer's override of the tool with this `name`. A null drops that field.
    SetTool(Object),
    /// Removes the tool with this name or, from a layer, its override.
    RemoveTool(String),
}

/// What the edited version builds on.
#[derive(Default)]
pub struct Inherited {
    /// A layer's base, or what the version extends.
    pub content: Content,
    pub is_layer: bool,
}

impl Edit {
    /// The result still has to be validated.
    pub fn apply(&self, content: &mut Content, inherited: &Inherited) -> Result<()> {
        match self {
            Self::Set(given) => set(content, inherited, given)?,
            Self::Add(section) => {
                require_free(content, inherited, &section.name)?;
                let order = section.order.clone().or_else(|| last_order(content, inherited).map(Into::into));
                content.system.push(Section { order, ..section.clone() });
            }
            Self::Remove(name) => {
                let (list, index) = require_own(content, inherited, name)?;
                list.remove(index);
            }
            Self::Rename { name, to } => {
                require_own(content, inherited, name)?;
                if inherited.section(name).is_some() {
                    return Err(is_inherited(name));
                }
                if name != to {
                    require_free(content, inherited, to)?;
                }
                let (list, index) = require_own(content, inherited, name)?;
                list[index].name.clone_from(to);
            }
            Self::Replace(sections) => (*content.system).clone_from(sections),
            Self::Variables(variables) => content.variables = Some(variables.clone()),
            Self::SetSetting { name, value } => content.settings.entry(name.clone()).or_default().value = value.clone(),
            Self::RemoveSetting(name) => {
                content
                    .settings
                    .shift_remove(name)
                    .ok_or_else(|| not_its_own(Code::SettingNotFound, "setting", name))?;
            }
            Self::SetTool(fields) => set_tool(content, inherited, fields)?,
            Self::RemoveTool(name) => {
                let index = find_tool(content, inherited, name);
                content.tools.remove(index.ok_or_else(|| not_its_own(Code::ToolNotFound, "tool", name))?);
            }
        }
        limits::check_count("sections", content.system.len(), limits::SECTIONS)
    }
}

impl Inherited {
    fn section(&self, name: &str) -> Option<&Section> {
        self.content.sections().find(|section| section.name == name)
    }
}

impl Section {
    /// With every default written out, so that two sections that mean the same are equal.
    pub fn spelled_out(&self) -> Self {
        Self {
            content: Some(self.text().into()),
            order: serde_json::Number::from_f64(self.rank()),
            enabled: Some(self.is_enabled()),
            chat_only: self.chat_only.or(Some(false)),
            workflow_only: self.workflow_only.or(Some(false)),
            cache_break: Some(self.breaks_cache()),
            cache_break_reason: Some(self.cache_break_reason.clone().unwrap_or_default()),
            ..self.clone()
        }
    }
}

fn set(content: &mut Content, inherited: &Inherited, given: &Section) -> Result<()> {
    let name = &given.name;
    let parent = inherited.section(&given.name);
    let old = match content.sections().find(|section| section.name == *name) {
        Some(own) => own.clone(),
        None if parent.is_some() => Section { name: name.clone(), ..Section::default() },
        None => return Err(no_section(content, inherited, name)),
    };
    let mut new = old.clone();
    new.overlay(given);
    // An override clears the other flag. An edit that would do so unasked is refused instead, by validation.
    new.chat_only = given.chat_only.or(old.chat_only);
    new.workflow_only = given.workflow_only.or(old.workflow_only);

    let meaning = |own: &Section| {
        let Some(mut whole) = parent.cloned() else { return own.spelled_out() };
        whole.overlay(own);
        whole.spelled_out()
    };
    // In a layer even the base's own value is a change, since it wins over wider layers.
    if !inherited.is_layer && meaning(&new) == meaning(&old) {
        return Ok(());
    }
    match find(content, name) {
        Some((list, index)) => list[index] = new,
        None => content.system.push(new),
    }
    Ok(())
}

fn set_tool(content: &mut Content, inherited: &Inherited, fields: &Object) -> Result<()> {
    let invalid = |message| Error::new(Code::InvalidField, message).in_field("set_tool");
    if !inherited.is_layer {
        return Err(invalid("this edits a layer's override of a tool").hint("give a `scope`, or save a version"));
    }
    let name = fields.get("name").and_then(Value::as_str).ok_or_else(|| invalid("it needs the `name` of its tool"))?;
    let index = find_tool(content, inherited, name).unwrap_or_else(|| {
        content.tools.push(Tool(Object::new()));
        content.tools.len() - 1
    });
    merge(&mut content.tools[index].0, fields);
    Ok(())
}

/// As a JSON Merge Patch.
fn merge(target: &mut Object, patch: &Object) {
    for (key, value) in patch {
        if value.is_null() {
            target.shift_remove(key);
            continue;
        }
        match (target.entry(key).or_insert_with(|| Object::new().into()), value) {
            (Value::Object(inner), Value::Object(patch)) => merge(inner, patch),
            (old, value) => *old = value.clone(),
        }
    }
}

/// An override at a tool's scope need not name its tool.
fn find_tool(content: &Content, inherited: &Inherited, name: &str) -> Option<usize> {
    content.tools.iter().position(|tool| tool.name().map_or(inherited.is_layer, |own| own == name))
}

fn not_its_own(code: Code, what: &str, name: &str) -> Error {
    Error::new(code, format!("this version has no {what} {} of its own", quoted(name)))
}

/// An order past all others, if any section has one. With none, the place in the list is enough.
fn last_order(content: &Content, inherited: &Inherited) -> Option<i64> {
    let sections = || content.system.iter().chain(inherited.content.system.iter());
    let highest = sections().filter(|section| section.order.is_some()).map(Section::rank).reduce(f64::max)?;
    Some((highest as i64).saturating_add(1).max(sections().count() as i64))
}

fn find<'a>(content: &'a mut Content, name: &str) -> Option<(&'a mut Sections, usize)> {
    let in_messages = content.messages.iter_mut().map(|message| &mut message.content);
    let mut lists = [&mut content.system].into_iter().chain(in_messages.filter(|list| list.as_bare().is_none()));
    lists.find_map(|list| list.iter().position(|section| section.name == name).map(|index| (list, index)))
}

fn require_own<'a>(content: &'a mut Content, inherited: &Inherited, name: &str) -> Result<(&'a mut Sections, usize)> {
    if content.sections().any(|section| section.name == name) {
        return Ok(find(content, name).expect("it was just seen"));
    }
    Err(inherited.section(name).map_or_else(|| no_section(content, inherited, name), |_| is_inherited(name)))
}

fn require_free(content: &Content, inherited: &Inherited, name: &str) -> Result<()> {
    check_title("section name", name)?;
    if content.sections().chain(inherited.content.sections()).any(|section| section.name == name) {
        return Err(Error::new(Code::SectionExists, format!("there is already a section {}", quoted(name))));
    }
    Ok(())
}

pub fn no_section(content: &Content, inherited: &Inherited, name: &str) -> Error {
    let known = content.sections().chain(inherited.content.sections()).map(|section| section.name.as_str());
    let error = Error::new(Code::SectionNotFound, format!("there is no section {}", quoted(name)));
    suggestion(name, known).iter().fold(error, Error::hint)
}

fn is_inherited(name: &str) -> Error {
    Error::new(Code::SectionInherited, "the section is inherited, so it cannot be removed or renamed here")
        .in_section(name)
        .hint("set `enabled` to false to leave it out")
}
