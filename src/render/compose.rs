//! One prompt's content after `extends` and its layers, with a trail of who set what.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;

use super::layers::{Openings, OverrideTarget, ToolOverride};
use super::{Node, Pick};
use crate::model::{Code, Content, Error, Result, Scope, Section, Setting, Store, Syntax};

pub struct Composed {
    pub content: Content,
    /// The syntax of each section's text, which is that of the version that gave it.
    section_syntax: HashMap<String, Syntax>,
    /// The syntax of the other templates.
    other_syntax: Syntax,
    /// Where each tool is in `content.tools`, by real name.
    tool_places: HashMap<String, usize>,
    /// The name that the model sees, by real name, for each renamed tool.
    pub renames: IndexMap<String, String>,
    /// For each part, the versions that set it, widest first, as indexes into the node's `picks`.
    pub trail: IndexMap<OverrideTarget, Vec<usize>>,
    /// Overrides that the base does not allow, or no longer does. They change nothing.
    pub stranded: Vec<(OverrideTarget, usize)>,
}

impl Composed {
    /// With `extends` applied, and no layer.
    pub fn bases(bases: &[Pick], store: &dyn Store) -> Result<Self> {
        let contents: Vec<Arc<Content>> =
            bases.iter().map(|pick| store.content(&pick.version.content)).collect::<Result<_>>()?;
        let mut composed = Self {
            content: Content::default(),
            section_syntax: HashMap::new(),
            other_syntax: Syntax::default(),
            tool_places: HashMap::new(),
            renames: IndexMap::new(),
            trail: IndexMap::new(),
            stranded: Vec::new(),
        };
        for (index, content) in contents.iter().enumerate() {
            composed.inherit(content, index);
        }
        Ok(composed)
    }

    pub fn new(node: &Node, store: &dyn Store) -> Result<Self> {
        let mut composed = Self::bases(&node.bases, store)?;
        if node.layers.is_empty() {
            return Ok(composed);
        }
        let base = composed.content.clone();
        let openings = Openings::of(&base);
        for (offset, pick) in node.layers.iter().enumerate() {
            let layer = Layer { base: &base, openings: &openings, scope: pick.scope, index: node.bases.len() + offset };
            composed.apply(&*store.content(&pick.version.content)?, &layer);
        }
        Ok(composed)
    }

    pub fn syntax_of(&self, section: Option<&str>) -> Syntax {
        section.and_then(|name| self.section_syntax.get(name)).copied().unwrap_or(self.other_syntax)
    }

    /// Sections, tools and keyed fields merge by name, and a new one is added. Any other field that the child
    /// sets replaces its parent's.
    fn inherit(&mut self, child: &Content, index: usize) {
        let own = &mut self.content;
        if child.body.is_some() || !child.messages.is_empty() || child.state.is_some() || !child.questions.is_empty() {
            self.other_syntax = child.syntax();
            if child.body.is_some() {
                own.system.clear();
            }
            own.body = child.body.clone();
            own.messages = child.messages.clone();
            own.state = child.state.clone().or(own.state.take());
            own.questions.extend(child.questions.clone());
        }
        let mut inherited = sections_by_name(own);
        let mut added = Vec::new();
        for section in child.system.iter() {
            match inherited.get_mut(&section.name) {
                Some(inherited) => inherited.overlay(section),
                None => added.push(section.clone()),
            }
        }
        own.system.extend(added);
        for tool in &child.tools {
            let place = tool.name().map(|name| *self.tool_places.entry(name.into()).or_insert(own.tools.len()));
            match place.and_then(|place| own.tools.get_mut(place)) {
                Some(inherited) => inherited.0.extend(tool.0.clone()),
                None => own.tools.push(tool.clone()),
            }
        }
        if let Some(variables) = &child.variables {
            own.variables.get_or_insert_default().extend(variables.clone());
        }
        for (name, Setting { value, overridable }) in &child.settings {
            let overridable = overridable.clone().or_else(|| own.settings.get(name)?.overridable.clone());
            own.settings.insert(name.clone(), Setting { value: value.clone(), overridable });
        }
        own.values.extend(child.values.clone());
        own.params.extend(child.params.clone());
        own.syntax = child.syntax;
        own.model = child.model.clone().or(own.model.take());
        own.config = child.config.clone().or(own.config.take());

        for section in child.sections() {
            if section.content.is_some() {
                self.section_syntax.insert(section.name.clone(), child.syntax());
            }
            self.trail.entry(OverrideTarget::Section(section.name.clone())).or_default().push(index);
        }
        let tools = child.tools.iter().filter_map(|tool| Some(OverrideTarget::Tool(tool.name()?.into())));
        for target in tools.chain(child.settings.keys().cloned().map(OverrideTarget::Setting)) {
            self.trail.entry(target).or_default().push(index);
        }
    }

    fn apply(&mut self, overrides: &Content, layer: &Layer) {
        let admitted: Vec<&Section> =
            overrides.system.iter().filter(|it| self.admit(OverrideTarget::Section(it.name.clone()), layer)).collect();
        let in_base: HashMap<&str, &Section> =
            layer.base.sections().map(|section| (section.name.as_str(), section)).collect();
        let mut current = sections_by_name(&mut self.content);
        for section in admitted {
            let (Some(current), Some(base)) = (current.get_mut(&section.name), in_base.get(section.name.as_str()))
            else {
                continue;
            };
            // The narrowest layer wins the section: it starts from the base's flags, and the text so far.
            **current = Section { content: current.content.take(), ..(*base).clone() };
            current.overlay(section);
            if section.content.is_some() {
                self.section_syntax.insert(section.name.clone(), overrides.syntax());
            }
        }
        for (name, setting) in &overrides.settings {
            if self.admit(OverrideTarget::Setting(name.clone()), layer) {
                self.content.settings.entry(name.clone()).or_default().value = setting.value.clone();
            }
        }
        // A layer that format 1 made of a personal template can hold whole tools, which are no overrides.
        for entry in overrides.tools.iter().filter_map(|tool| ToolOverride::read(tool, layer.scope).ok()) {
            if self.admit(OverrideTarget::Tool(entry.name.clone()), layer) {
                self.override_tool(entry, layer);
            }
        }
    }

    fn override_tool(&mut self, mut entry: ToolOverride, layer: &Layer) {
        entry.guidance.retain(|name, _| {
            self.admit(OverrideTarget::Parameter { tool: entry.name.clone(), name: name.clone() }, layer)
        });
        let Some(place) = self.tool_places.get(&entry.name) else { return };
        let tool = &mut self.content.tools[*place];
        tool.0.extend(entry.enabled.map(|enabled| ("enabled".into(), Value::Bool(enabled))));
        tool.definition_mut().extend(entry.description.map(|text| ("description".into(), Value::String(text))));
        for (name, text) in entry.guidance {
            tool.parameter_mut(&name).map(|parameter| parameter.insert("description".into(), text.into()));
        }
        self.renames.extend(entry.rename.map(|shown| (entry.name, shown)));
    }

    fn admit(&mut self, target: OverrideTarget, layer: &Layer) -> bool {
        let allowed = layer.openings.allows(&target, layer.scope.level());
        if allowed {
            self.trail.entry(target).or_default().push(layer.index)
        } else {
            self.stranded.push((target, layer.index))
        }
        allowed
    }

    /// The tools as the model gets them, and the real name of each renamed one by its new name.
    pub fn tools(&self) -> Result<(Vec<Value>, IndexMap<String, String>)> {
        let mut tools = Vec::new();
        let mut real_names = IndexMap::new();
        let mut shown = std::collections::HashSet::new();
        for mut tool in self.content.tools.iter().filter(|tool| tool.is_enabled()).cloned() {
            if let Some((real, new)) =
                tool.name().and_then(|name| self.renames.get_key_value(name)).filter(|(a, b)| a != b)
            {
                tool.definition_mut().insert("name".into(), new.as_str().into());
                real_names.insert(new.clone(), real.clone());
            }
            if let Some(name) = tool.name().filter(|name| !shown.insert(name.to_string())) {
                return Err(Error::new(Code::ToolNameClash, format!("after renames, two tools are named `{name}`")));
            }
            tool.0.retain(|key, _| key != "enabled" && key != "overridable");
            tools.push(Value::Object(tool.0));
        }
        Ok((tools, real_names))
    }
}

struct Layer<'a> {
    base: &'a Content,
    openings: &'a Openings,
    scope: &'a Scope,
    index: usize,
}

fn sections_by_name(content: &mut Content) -> HashMap<String, &mut Section> {
    let listed = content.messages.iter_mut().filter(|message| message.content.as_bare().is_none());
    let sections = content.system.iter_mut().chain(listed.flat_map(|message| message.content.iter_mut()));
    sections.map(|section| (section.name.clone(), section)).collect()
}
