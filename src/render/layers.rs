//! What a layer may override, and which levels the base leaves open.

use std::collections::HashMap;
use std::fmt;

use serde::Deserialize;

use crate::model::{Code, Content, DISABLE_EXTENDED_CONTEXT, Error, Level, Result, Scope, Tool};

/// A user can change nothing that the base has not opened to users.
const OPEN: [Level; 3] = [Level::Server, Level::Project, Level::Agent];
const OPEN_FOR_TOOLS: [Level; 4] = [Level::Server, Level::Project, Level::Agent, Level::Tool];

/// Something that a layer can override.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OverrideTarget {
    Section(String),
    Tool(String),
    Parameter { tool: String, name: String },
    Setting(String),
}

impl fmt::Display for OverrideTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Section(name) => write!(f, "the section `{name}`"),
            Self::Tool(name) => write!(f, "the tool `{name}`"),
            Self::Parameter { tool, name } => write!(f, "the parameter `{name}` of the tool `{tool}`"),
            Self::Setting(name) => write!(f, "the setting `{name}`"),
        }
    }
}

/// An entry of a layer's `tools`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolOverride {
    /// The tool's real name. At a tool's scope it can be left out.
    #[serde(default)]
    pub name: String,
    /// The name that the model sees.
    pub rename: Option<String>,
    pub description: Option<String>,
    /// A new description for each parameter named.
    #[serde(default)]
    pub guidance: indexmap::IndexMap<String, String>,
    pub enabled: Option<bool>,
}

impl ToolOverride {
    pub fn read(tool: &Tool, scope: &Scope) -> Result<Self> {
        let invalid = |message: String| Error::new(Code::InvalidLayer, message).in_field("tools");
        let mut entry = Self::deserialize(&tool.0).map_err(|error| invalid(error.to_string()))?;
        match scope.tool() {
            Some(own) if entry.name.is_empty() => entry.name = own.into(),
            Some(own) if entry.name != own => {
                let message = format!("this scope is for the tool `{own}`, not `{}`", entry.name);
                return Err(invalid(message).hint("`rename` gives the name that the model sees"));
            }
            None if entry.name.is_empty() => return Err(invalid("an override needs the `name` of its tool".into())),
            _ => {}
        }
        if entry.rename.as_ref().is_some_and(|name| name.trim().is_empty()) {
            return Err(invalid("`rename` is blank".into()));
        }
        Ok(entry)
    }
}

/// The levels that may override each part of a base.
pub struct Openings(HashMap<OverrideTarget, Vec<Level>>);

impl Openings {
    pub fn of(base: &Content) -> Self {
        let or_default = |levels: &Option<Vec<Level>>| levels.clone().unwrap_or_else(|| OPEN.into());
        let mut open = HashMap::new();
        open.extend(
            base.sections()
                .map(|section| (OverrideTarget::Section(section.name.clone()), or_default(&section.overridable))),
        );
        open.extend(
            base.settings
                .iter()
                .map(|(name, setting)| (OverrideTarget::Setting(name.clone()), or_default(&setting.overridable))),
        );
        // Every prompt has this setting, so that a project can use it without the base's help.
        let stated = base.settings.get(DISABLE_EXTENDED_CONTEXT).and_then(|setting| setting.overridable.clone());
        open.insert(
            OverrideTarget::Setting(DISABLE_EXTENDED_CONTEXT.into()),
            stated.unwrap_or_else(|| vec![Level::Project]),
        );
        for tool in &base.tools {
            let Some(name) = tool.name() else { continue };
            let levels = tool.overridable().unwrap_or_else(|| OPEN_FOR_TOOLS.into());
            let parameters = tool.schema().and_then(|schema| schema.get("properties")?.as_object());
            for parameter in parameters.into_iter().flat_map(|parameters| parameters.keys()) {
                open.insert(OverrideTarget::Parameter { tool: name.into(), name: parameter.clone() }, levels.clone());
            }
            open.insert(OverrideTarget::Tool(name.into()), levels);
        }
        Self(open)
    }

    pub fn levels(&self, target: &OverrideTarget) -> &[Level] {
        self.0.get(target).map_or(&[], Vec::as_slice)
    }

    pub fn allows(&self, target: &OverrideTarget, level: Level) -> bool {
        self.levels(target).contains(&level)
    }

    /// Whether `other` allows all that this does.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().all(|(target, levels)| levels.iter().all(|level| other.allows(target, *level)))
    }

    pub fn check(&self, target: &OverrideTarget, level: Level) -> Result<()> {
        match self.0.get(target) {
            Some(levels) if levels.contains(&level) => Ok(()),
            Some(levels) => {
                let open: Vec<String> = levels.iter().map(Level::to_string).collect();
                let open = if open.is_empty() { "no level".into() } else { open.join(", ") };
                let message = format!("{target} is closed to the {level} level; it is open to {open}");
                Err(Error::new(Code::OverrideClosed, message).hint("the base's `overridable` lists the levels"))
            }
            None => Err(Error::new(Code::OverrideUnknown, format!("the base does not have {target}"))),
        }
    }
}

/// What a layer overrides. Fails if it holds anything else.
pub fn targets(layer: &Content, scope: &Scope) -> Result<Vec<OverrideTarget>> {
    let Content { syntax, system, settings, tools, extra, .. } = layer.clone();
    let overrides = Content { syntax, system, settings, tools, extra, ..Content::default() };
    if let Some(change) = crate::model::diff::diff(&overrides, layer).first() {
        let message = "a layer holds only overrides, by name, in `system`, `tools` and `settings`";
        let error =
            Error::new(Code::InvalidLayer, message).hint("a section of a message is overridden in `system` too");
        return Err(error.in_field(&change.field));
    }
    if layer.system.iter().any(|it| it.overridable.is_some())
        || layer.settings.values().any(|it| it.overridable.is_some())
    {
        return Err(Error::new(Code::InvalidLayer, "only the base says which levels are open").in_field("overridable"));
    }
    let mut targets: Vec<OverrideTarget> =
        layer.system.iter().map(|section| OverrideTarget::Section(section.name.clone())).collect();
    targets.extend(layer.settings.keys().cloned().map(OverrideTarget::Setting));
    for tool in &layer.tools {
        let ToolOverride { name: tool, guidance, .. } = ToolOverride::read(tool, scope)?;
        targets.push(OverrideTarget::Tool(tool.clone()));
        targets.extend(guidance.into_keys().map(|name| OverrideTarget::Parameter { tool: tool.clone(), name }));
    }
    Ok(targets)
}
