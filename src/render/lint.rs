//! Findings that do not stop a save. They are made on the writer's thread, so nothing here parses Jinja.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::plain::{self, Tag};
use super::{Findings, Node, Selection, Use};
use crate::model::{
    AGENT_TEXT, Content, Context, Place, SYSTEM_VARIABLES, Section, Syntax, Warning, section_place, suggestion,
};

pub const UNUSED_VARIABLE: &str = "unused_variable";
pub const STATIC_CACHE_BREAK: &str = "static_cache_break";
/// Of one kind, for one version. The rest are counted.
const LISTED: usize = 20;

/// A version that has just been checked.
pub struct Subject<'a> {
    pub content: &'a Content,
    pub findings: &'a Findings,
    /// What it builds on: its base if it is a layer, or else itself with all that it extends.
    pub composed: &'a Content,
    /// A selection for each reference that it extends or includes.
    pub links: &'a [Selection<'a>],
}

pub fn warnings(subject: &Subject) -> Vec<Warning> {
    let unbounded = listed("needs_worker", subject.findings.unbounded.iter(), |(construct, place)| {
        (format!("{construct} needs a worker: it renders more slowly, and only in the daemon"), place.clone())
    });
    [
        subject.unknown_placeholders(),
        subject.unused_variables(),
        subject.cache_breaks(),
        subject.agent_text(),
        unbounded,
    ]
    .concat()
}

fn listed<T>(code: &str, mut found: impl Iterator<Item = T>, explain: impl Fn(T) -> (String, Place)) -> Vec<Warning> {
    let explained = found.by_ref().take(LISTED).map(explain);
    let mut warnings: Vec<Warning> = explained.map(|(message, place)| Warning::new(code, message, place)).collect();
    let more = found.count();
    warnings.extend((more > 0).then(|| Warning::new(code, format!("and {more} more of this kind"), Place::default())));
    warnings
}

/// What tells a template from the others of its prompt, in a layer too.
fn key(place: &Place) -> &str {
    place.section.as_deref().or(place.field.as_deref()).unwrap_or_default()
}

impl Subject<'_> {
    fn is_unknown(&self, name: &str) -> bool {
        self.composed.variables.is_some() && !self.composed.knows(name) && !SYSTEM_VARIABLES.contains(&name)
    }

    /// In Jinja these are errors.
    fn unknown_placeholders(&self) -> Vec<Warning> {
        let unknown = self.findings.uses.iter().filter(|found| self.is_unknown(&found.name));
        listed("unknown_placeholder", unknown, |Use { name, place, .. }| {
            let declared = self.composed.variables.iter().flat_map(|declared| declared.keys().map(String::as_str));
            let hint = suggestion(name, declared.chain(SYSTEM_VARIABLES)).unwrap_or("add it to `variables`".into());
            (format!("the placeholder `{name}` is not declared, so it stays as text (hint: {hint})"), place.clone())
        })
    }

    fn unused_variables(&self) -> Vec<Warning> {
        let Some(declared) = &self.content.variables else { return Vec::new() };
        let in_links = self.links.iter().flat_map(Selection::picks).flat_map(|pick| &pick.version.facts.variables);
        let used: HashSet<&String> = (self.findings.uses.iter().map(|found| &found.name))
            .chain(self.composed.messages.iter().filter_map(|message| message.placeholder.as_ref()))
            .chain(self.composed.sections().filter_map(|section| section.skip_if_blank.as_ref()))
            .chain(in_links)
            .collect();
        listed(UNUSED_VARIABLE, declared.keys().filter(|name| !used.contains(name)), |name| {
            let place = Place { field: Some(format!("variables.{name}")), ..Place::default() };
            (format!("the variable `{name}` is declared, and no template uses it"), place)
        })
    }

    /// Only this version's own text is judged, since what an inherited section reads is not at hand.
    fn cache_breaks(&self) -> Vec<Warning> {
        if !self.composed.sections().chain(self.content.sections()).any(Section::breaks_cache) {
            return Vec::new();
        }
        let sections = self.sections();
        let varying = self.varying();
        let is_static = |(place, section): &&(Place, Section)| {
            let has_own_text = section.content.is_some();
            has_own_text && section.skip_if_blank.is_none() && !varying.contains_key(key(place))
        };
        let breaks = sections.iter().filter(|(_, section)| section.is_enabled() && section.breaks_cache());
        let mut warnings = listed(STATIC_CACHE_BREAK, breaks.filter(is_static), |(place, _)| {
            ("this text never changes, so its `cache_break` ends the cached prefix early".into(), place.clone())
        });

        let mut early = IndexMap::new();
        for context in [Context::Chat, Context::Workflow] {
            let shown = || sections.iter().filter(|(_, section)| section.left_out(context).is_none());
            let prefix = shown().take(shown().position(|(_, section)| section.breaks_cache()).unwrap_or(0));
            early.extend(prefix.filter_map(|(place, _)| varying.get_key_value(key(place))));
        }
        warnings.extend(listed("value_before_cache_break", early.into_values(), |(what, place)| {
            let message = format!("{what} can change with each request, and comes before the first `cache_break`");
            (message + ", so the cached prefix changes too", (*place).clone())
        }));
        warnings
    }

    /// Every section in rendering order, with the flags that it has under this version and only this version's text.
    fn sections(&self) -> Vec<(Place, Section)> {
        let own: HashMap<&str, &Section> = self.content.sections().map(|it| (it.name.as_str(), it)).collect();
        let messages = self.composed.messages.iter().enumerate().map(|(index, it)| (Some(index), &it.content));
        let mut all = Vec::new();
        for (message, sections) in [(None, &self.composed.system)].into_iter().chain(messages) {
            let start = all.len();
            for inherited in sections.iter() {
                let place = section_place(message, sections, inherited);
                let mut section = Section { content: None, ..inherited.clone() };
                own.get(key(&place)).into_iter().for_each(|own| section.overlay(own));
                all.push((place, section));
            }
            all[start..].sort_by(|(_, a), (_, b)| a.rank().total_cmp(&b.rank()));
        }
        all
    }

    /// For each template, the first thing in it that a caller can change.
    fn varying(&self) -> HashMap<&str, (String, &Place)> {
        let Content { values, settings, .. } = self.composed;
        let is_open = |name: &str| name == AGENT_TEXT || !values.contains_key(name) && !settings.contains_key(name);
        let open_links = self.links.iter().filter(|link| link.variables().iter().any(|name| is_open(name)));
        let open_links: HashSet<_> = open_links.map(|link| link.root().own().name).collect();
        let mut varying = HashMap::new();
        for Use { name, place, .. } in &self.findings.uses {
            if is_open(name) && !self.is_unknown(name) {
                varying.entry(key(place)).or_insert_with(|| (format!("`{name}`"), place));
            }
        }
        for (link, place) in self.findings.includes.iter().filter(|(link, _)| open_links.contains(&link.name)) {
            varying.entry(key(place)).or_insert_with(|| (format!("the include `{}`", link.name), place));
        }
        varying
    }

    fn agent_text(&self) -> Vec<Warning> {
        if self.content.values.get(AGENT_TEXT).is_none_or(|text| plain::text_of(text).trim().is_empty()) {
            return Vec::new();
        }
        let places = |text: &str| match self.composed.syntax() {
            Syntax::Plain => plain::tags(text).any(|(_, tag)| tag == Tag::Variable(AGENT_TEXT)),
            Syntax::Jinja => text.contains(AGENT_TEXT),
        };
        let disabled: HashSet<&str> =
            self.composed.sections().filter(|it| !it.is_enabled()).map(|it| &*it.name).collect();
        let is_parent = |node: &&Node| self.content.extends.as_ref().is_some_and(|it| it.name == *node.own().name);
        let mut included =
            self.links.iter().flat_map(|link| &link.nodes).filter(|node| !is_parent(node)).flat_map(Node::picks);
        if self.composed.templates().iter().any(|(place, text)| !disabled.contains(key(place)) && places(text))
            || included.any(|pick| pick.version.facts.variables.iter().any(|name| name == AGENT_TEXT))
        {
            return Vec::new();
        }
        let message = format!("no enabled section holds `{{{{{AGENT_TEXT}}}}}`, so the agent's own text never appears");
        let place = Place { field: Some(format!("values.{AGENT_TEXT}")), ..Place::default() };
        vec![Warning::new("unplaced_agent_text", message, place)]
    }
}
