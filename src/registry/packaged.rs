//! The prompts that ship in the binary.

use super::{Call, Registry, Write};
use crate::api::Seeded;
use crate::decide::{Command, Save};
use crate::formats::{self, Prompt};
use crate::model::{Label, Permission, Result};
use crate::state::NOW;

macro_rules! files {
    ($($path:literal),* $(,)?) => { [$(($path, include_str!(concat!("../../prompts/", $path)))),*] };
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

impl Registry {
    /// Creates each packaged prompt that is missing, in one commit.
    pub async fn seed(&self, call: &Call, reason: Option<String>) -> Result<Seeded> {
        let mut commands = Vec::new();
        let mut names = Vec::new();
        for Prompt { name, scope, content, details, .. } in packaged() {
            call.caller.require(Permission::Create, &name, &scope)?;
            names.push(name.clone());
            if call.state.find(&name, NOW).is_some_and(|prompt| !prompt.is_personal()) {
                continue;
            }
            let checked = self.check(call, &name, &scope, content).await?;
            let save = Save {
                labels: vec![Label::default()],
                expect_latest: Some(0),
                ..Save::new(name.clone(), scope, checked)
            };
            commands.extend([
                save.into(),
                Command::Describe { name, scope: None, description: Some(details.description), tags: None },
            ]);
        }
        let outcome = self.write(call, Write::new(commands, reason.or(Some("the packaged prompts".into())))).await?;
        let (created, kept) = names.into_iter().partition(|name| outcome.saved.iter().any(|saved| saved.name == *name));
        Ok(Seeded { revision: outcome.revision, created, kept, proposal: outcome.proposal })
    }
}
