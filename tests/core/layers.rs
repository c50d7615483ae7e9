//! Resolution against a plain model of it, over random layers, includes and labels.

use std::collections::HashMap;

use promptd::decide::Command;
use promptd::model::Scopes;
use promptd::state::NOW;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use crate::world::{World, pointer, save, scopes, seeded};

const PROMPTS: usize = 3;
const LEVELS: [&str; 4] = ["server", "project", "agent", "user"];
const SCOPES: [&str; 9] =
    ["base", "base", "base", "server", "project:p", "project:q", "project:p/agent:a", "project:q/agent:a", "user:u"];
const LABELS: [&str; 2] = ["stable", "canary"];

#[derive(Clone, Debug)]
struct Part {
    text: Option<u8>,
    /// How many prompts further on, so that no cycle can arise, and by which label.
    include: Option<(usize, &'static str)>,
    enabled: Option<bool>,
    open: Vec<&'static str>,
}

/// Two sections. A base has both; a layer may leave either out.
type Version = [Option<Part>; 2];

#[derive(Clone, Debug)]
enum Step {
    Save { prompt: usize, scope: &'static str, version: Version, label: Option<&'static str> },
    Unlabel { prompt: usize, scope: &'static str, label: &'static str },
}

fn step() -> impl Strategy<Value = Step> {
    let include = proptest::option::weighted(0.3, (1..PROMPTS, select(&LABELS[..])));
    let part = (
        proptest::option::weighted(0.8, any::<u8>()),
        include,
        proptest::option::weighted(0.3, any::<bool>()),
        subsequence(&LEVELS[..], 2..=4),
    )
        .prop_map(|(text, include, enabled, open)| Part { text, include, enabled, open });
    let version = [(); 2].map(|()| proptest::option::weighted(0.7, part.clone()));
    let scope = select(&SCOPES[..]);
    let label = select(&LABELS[..]);
    prop_oneof![
        6 => (0..PROMPTS, scope.clone(), version, proptest::option::weighted(0.85, label.clone()))
            .prop_map(|(prompt, scope, version, label)| Step::Save { prompt, scope, version, label }),
        1 => (0..PROMPTS, scope, label).prop_map(|(prompt, scope, label)| Step::Unlabel { prompt, scope, label }),
    ]
}

fn content(prompt: usize, scope: &str, version: &Version) -> Value {
    let sections = version.iter().enumerate().filter_map(|(index, part)| {
        let part = part.as_ref()?;
        let include =
            part.include.map_or(String::new(), |(ahead, label)| format!("[{{{{> p{}@{label}}}}}]", prompt + ahead));
        let text = part.text.map(|text| format!("{text}{include}"));
        let open = (scope == "base").then_some(&part.open);
        Some(json!({"name": index.to_string(), "content": text, "enabled": part.enabled, "overridable": open}))
    });
    json!({"syntax": "plain", "system": sections.collect::<Vec<_>>()})
}

/// What each label holds.
#[derive(Default)]
struct Model(HashMap<(usize, String, &'static str), Version>);

impl Model {
    fn render(&self, prompt: usize, label: &'static str, reader: &Scopes) -> Option<String> {
        let Scopes { project, agent, user } = reader.clone();
        let agent = project.as_ref().zip(agent).map(|(project, agent)| format!("project:{project}/agent:{agent}"));
        let scopes = [
            Some("server".into()),
            project.map(|id| format!("project:{id}")),
            agent,
            user.map(|id| format!("user:{id}")),
        ];
        let layer =
            |scope: String| self.0.get(&(prompt, scope.clone(), label)).or(self.0.get(&(prompt, scope, "stable")));
        let layers: Vec<(&str, &Version)> =
            LEVELS.into_iter().zip(scopes).filter_map(|(level, scope)| Some((level, layer(scope?)?))).collect();

        let mut texts = Vec::new();
        for (index, base) in self.0.get(&(prompt, "base".into(), label))?.iter().enumerate() {
            let Some(base) = base else { continue };
            let allowed = layers.iter().rev().filter(|(level, _)| base.open.contains(level));
            let narrowest_first: Vec<&Part> =
                allowed.filter_map(|(_, version)| version[index].as_ref()).chain([base]).collect();
            if narrowest_first[0].enabled.or(base.enabled) == Some(false) {
                continue;
            }
            texts.push(match narrowest_first.iter().find_map(|part| Some((part.text?, part.include))) {
                Some((text, Some((ahead, label)))) => {
                    format!("{text}[{}]", self.render(prompt + ahead, label, reader)?)
                }
                Some((text, None)) => text.to_string(),
                None => String::new(),
            });
        }
        Some(texts.join("\n\n"))
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn resolution_agrees_with_the_model(steps in proptest::collection::vec(step(), 30..90)) {
        let mut world = World::default();
        let mut model = Model::default();
        for step in steps {
            match step {
                // With no base, this would be a personal template. What a user's layer includes can be removed.
                Step::Save { prompt, scope: "user:u", ref version, .. }
                    if world.state.shared(&format!("p{prompt}"), NOW).is_none() || version.iter().flatten().any(|it| it.include.is_some()) => {}
                Step::Save { prompt, scope, version, label } => {
                    let saved = world.write(&[save(&format!("p{prompt}"), scope, content(prompt, scope, &version), label.as_slice())]);
                    model.0.extend(saved.ok().and(label).map(|label| ((prompt, scope.into(), label), version)));
                }
                Step::Unlabel { prompt, scope, label } => {
                    if world.write(&[Command::Move { pointer: pointer(&format!("p{prompt}"), scope, label), version: None }]).is_ok() {
                        model.0.remove(&(prompt, scope.into(), label));
                    }
                }
            }
        }
        let projects = [(None, None), (Some("p"), None), (Some("p"), Some("a")), (Some("q"), Some("a")), (Some("q"), Some("b"))];
        for reader in projects.into_iter().flat_map(|(project, agent)| [None, Some("u")].map(|user| scopes(project, agent, user))) {
            for (prompt, label) in (0..PROMPTS).flat_map(|prompt| LABELS.map(|label| (prompt, label))) {
                let rendered = world.render(&format!("p{prompt}@{label}"), &reader, NOW).map(|output| output.system);
                prop_assert_eq!(rendered.ok(), model.render(prompt, label, &reader), "p{}@{} for {:?}", prompt, label, reader);
            }
        }
    }
}
