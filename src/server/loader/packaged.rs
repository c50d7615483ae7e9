//! The prompts that ship in the binary.

use crate::api::Seeded;
use crate::decide::{Assumption, Command, PromptAddress, Save, Write};
use crate::formats::{self, Prompt};
use crate::model::{Label, Result};
use crate::registry::{Call, Registry};

macro_rules! files {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../../prompts/", $path)))),*] };
}

const FILES: [(&str, &str); 11] = files![
    "assistant/system.yaml",
    "chat/assistant-language.yaml",
    "chat/conversation.yaml",
    "chat/language-detection.yaml",
    "chat/persona.yaml",
    "chat/query-formulation.yaml",
    "chat/response-validation.yaml",
    "chat/retrieval-language.yaml",
    "chat/summarisation.yaml",
    "chat/user-instructions.yaml",
    "slackbot/system.yaml",
];

pub(super) fn packaged() -> impl Iterator<Item = Prompt> {
    let read = |(path, text): (&str, &str)| formats::read(path, text.as_bytes(), &Label::default(), &|_| None);
    FILES.into_iter().flat_map(move |file| read(file).expect("the packaged files are valid").prompts)
}

/// Creates each packaged prompt that is missing, in one commit.
pub(super) async fn seed(registry: &Registry, call: &Call, reason: Option<String>) -> Result<Seeded> {
    let reason = &reason.or(Some("the packaged prompts".into()));
    let plan = |call: Call| async move {
        let planner = registry.planner(&call);
        let mut commands = Vec::new();
        for Prompt { name, scope, content, details, .. } in packaged() {
            if planner.is_taken(&name)? {
                continue;
            }
            let checked = registry.check(&call, &name, &scope, content).await?;
            commands.extend([
                planner.assume(Assumption::Versions(name.clone())),
                Save { labels: vec![Label::default()], ..Save::new(name.clone(), scope, checked) }.into(),
                Command::Describe {
                    prompt: PromptAddress::shared(&name),
                    description: Some(details.description),
                    tags: None,
                },
            ]);
        }
        Ok((Some(Write::new(commands, reason.clone())), ()))
    };
    let (outcome, ()) = registry.transact(call, plan).await?;
    let (created, kept) =
        packaged().map(|prompt| prompt.name).partition(|name| outcome.saved.iter().any(|saved| saved.name == *name));
    Ok(Seeded { revision: outcome.revision, created, kept, proposal: outcome.proposal })
}
