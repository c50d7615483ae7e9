//! Deployment defaults. The environment is a source like a watched folder, with one "file" for each variable,
//! so what it said is in the log and a replay needs no environment.

use super::packaged::packaged;
use super::{Loader, digest_of};
use crate::api::sources::Pushed;
use crate::model::{ErrorKind, Label, Result, SourceFile};
use crate::registry::Call;

pub const DEFAULTS_SOURCE: &str = "environment";

/// Each variable, and the packaged prompt whose one section it gives.
const DEFAULTS: [(&str, &str); 4] = [
    ("PROMPTD_DEFAULT_PERSONA", "chat/persona"),
    ("PROMPTD_DEFAULT_USER_PROMPT_EXTRA", "chat/user-instructions"),
    ("PROMPTD_DEFAULT_ASSISTANT_LANG_INSTRUCTION", "chat/assistant-language"),
    ("PROMPTD_DEFAULT_RETRIEVAL_LANG_INSTRUCTION", "chat/retrieval-language"),
];

impl Loader {
    /// Loads each variable that is set. A refusal is recorded like a file's, and the old text keeps serving.
    /// `forced_by` lets the variables win their conflicts.
    pub async fn load_defaults(&self, forced_by: Option<&Call>) -> Result<()> {
        for (variable, name) in DEFAULTS {
            let file = SourceFile { source: DEFAULTS_SOURCE.into(), label: Label::default(), path: variable.into() };
            let Some(text) = std::env::var(variable).ok().filter(|text| !text.trim().is_empty()) else {
                self.forget_refusal(&file).await?;
                continue;
            };
            let mut prompt = packaged().find(|prompt| *prompt.name == *name).expect("it is packaged");
            let source = self.registry.call_as_source(DEFAULTS_SOURCE, None);
            // Text that was only seeded is nobody's edit, so there is nothing to conflict with.
            let is_seeded = self.registry.planner(&source).is_as_seeded(&prompt.name, &file.label, &prompt.content)?;
            let forced_by = forced_by.filter(|call| self.registry.planner(call).may_force(&prompt, &file.label));
            prompt.content.system[0].content = Some(text);
            let prompts = [Pushed { file: variable.into(), prompt }];
            match self.load_file(&file, None, &prompts, forced_by.or(is_seeded.then_some(&source))).await {
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                Err(error) => {
                    tracing::warn!(variable, %error, "a deployment default was refused");
                    self.refuse_file(&file, digest_of(&prompts), &error).await?;
                }
                Ok(_) => {}
            }
        }
        self.save_copies();
        Ok(())
    }
}
