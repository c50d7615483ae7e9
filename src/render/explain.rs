//! Why a render is as it is: for each section, tool and setting, the versions that had a say.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::layers::{Openings, OverrideTarget, ToolOverride};
use super::{Composed, Node, Pick, Selection};
use crate::model::{Content, Context, Level, Name, Result, Section, Store};

/// One part of one prompt.
pub struct Account<'a> {
    pub prompt: &'a Name,
    pub target: OverrideTarget,
    /// Widest first, so the last one won. Each has the fields that it set.
    pub applied: Vec<(Pick<'a>, Vec<String>)>,
    /// Live layers whose override the base does not allow.
    pub ignored: Vec<Pick<'a>>,
    pub left_out: Option<String>,
    pub value: Value,
    pub open: Vec<Level>,
}

/// The prompt that was asked for comes first, then those that it includes.
pub fn explain<'a>(selection: &Selection<'a>, context: Context, store: &dyn Store) -> Result<Vec<Account<'a>>> {
    let mut accounts = Vec::new();
    for (position, node) in selection.nodes.iter().rev().enumerate() {
        let of_node = explain_node(node, position > 0, context, store)?.into_iter();
        // Nothing takes the tools of an included prompt.
        accounts.extend(of_node.filter(|it| {
            position == 0 || matches!(it.target, OverrideTarget::Section(_) | OverrideTarget::Setting(_))
        }));
    }
    Ok(accounts)
}

fn explain_node<'a>(
    node: &Node<'a>,
    is_included: bool,
    context: Context,
    store: &dyn Store,
) -> Result<Vec<Account<'a>>> {
    let composed = Composed::new(node, store)?;
    let picks: Vec<_> = node
        .picks()
        .map(|pick| Ok((*pick, fields_set(&*store.content(&pick.version.content)?, pick))))
        .collect::<Result<_>>()?;
    let in_messages = composed.content.messages.iter().filter(|it| it.content.as_bare().is_none());
    let in_order = composed.content.system.sorted().into_iter().chain(in_messages.flat_map(|it| it.content.sorted()));
    let sections: IndexMap<&str, _> = in_order.map(|section| (section.name.as_str(), section)).collect();
    let in_system: HashSet<&str> = composed.content.system.iter().map(|section| section.name.as_str()).collect();
    let is_in_message = |name: &str| sections.contains_key(name) && !in_system.contains(name);
    let openings = Openings::of(&Composed::bases(&node.bases, store)?.content);
    let account = |target: &OverrideTarget| Account {
        prompt: node.own().name,
        target: target.clone(),
        applied: Vec::new(),
        ignored: Vec::new(),
        value: value_of(target, &composed, &sections).unwrap_or_default(),
        open: openings.levels(target).to_vec(),
        left_out: match target {
            OverrideTarget::Section(name) if is_included && is_in_message(name) => {
                Some("an include takes only the system text".into())
            }
            OverrideTarget::Section(name) => {
                sections.get(name.as_str()).map_or(Some("not in the prompt"), |it| it.left_out(context)).map(Into::into)
            }
            OverrideTarget::Tool(name) => composed
                .content
                .tools
                .iter()
                .any(|it| it.name() == Some(name) && !it.is_enabled())
                .then(|| "disabled".into()),
            _ => None,
        },
    };
    let mut accounts: IndexMap<&OverrideTarget, Account> = IndexMap::new();
    for (target, indexes) in &composed.trail {
        let applied =
            indexes.iter().map(|index| (picks[*index].0, picks[*index].1.get(target).cloned().unwrap_or_default()));
        accounts.insert(target, Account { applied: applied.collect(), ..account(target) });
    }
    for (target, index) in &composed.stranded {
        accounts.entry(target).or_insert_with(|| account(target)).ignored.push(picks[*index].0);
    }
    accounts.sort_by_cached_key(|target, _| match target {
        OverrideTarget::Section(name) => sections.get_index_of(name.as_str()).unwrap_or(usize::MAX),
        _ => usize::MAX,
    });
    Ok(accounts.into_values().collect())
}

fn value_of(target: &OverrideTarget, composed: &Composed, sections: &IndexMap<&str, &Section>) -> Option<Value> {
    let tool = |name: &str| composed.content.tools.iter().find(|it| it.name() == Some(name));
    Some(match target {
        OverrideTarget::Section(name) => sections.get(name.as_str())?.text().into(),
        OverrideTarget::Setting(name) => composed.content.settings.get(name)?.value.clone(),
        OverrideTarget::Parameter { tool: owner, name } => tool(owner)?.parameter(name)?.get("description")?.clone(),
        OverrideTarget::Tool(name) => {
            let description = tool(name)?.definition().get("description");
            json!({"name": composed.renames.get(name).unwrap_or(name), "description": description})
        }
    })
}

/// The fields that one version gives for each part.
fn fields_set(content: &Content, pick: &Pick) -> IndexMap<OverrideTarget, Vec<String>> {
    let keys = |value: Value| {
        value.as_object().into_iter().flat_map(|it| it.keys()).filter(|key| *key != "name").cloned().collect()
    };
    let mut fields = IndexMap::new();
    fields.extend(
        content.sections().map(|section| (OverrideTarget::Section(section.name.clone()), keys(json!(section)))),
    );
    fields.extend(
        content.settings.iter().map(|(name, setting)| (OverrideTarget::Setting(name.clone()), keys(json!(setting)))),
    );
    for tool in &content.tools {
        let name = tool.name().map(Into::into).or_else(|| Some(ToolOverride::read(tool, pick.scope).ok()?.name));
        fields.extend(name.map(|name| (OverrideTarget::Tool(name), keys(json!(tool.definition())))));
    }
    fields
}
