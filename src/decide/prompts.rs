//! Changes to a prompt as a whole. All but `describe` change what consumers get, so they count as promotions.

use super::{PromptAddress, Transaction};
use crate::model::{
    Caller, Code, Details, Error, ErrorKind, Event, Label, Mention, Name, Permission, Result, Scope, encode,
};
use crate::state::{Line, NOW, Prompt, no_prompt};

impl Transaction<'_> {
    pub(super) fn rename(&mut self, address: &PromptAddress, to: &Name) -> Result<()> {
        let name = &address.name;
        let prompt = self.addressed(address, Permission::Update)?;
        self.caller.require(Permission::Create, to, &prompt.base.scope)?;
        self.require_all_labels(prompt, name)?;
        self.require_all_labels(prompt, to)?;
        if name == to {
            return Ok(());
        }
        if self.state.named_as(prompt, to, NOW).is_some() {
            return Err(Error::new(Code::NameTaken, format!("a prompt named `{to}` exists, perhaps archived")));
        }
        self.require_nothing_revealed(prompt, to)?;
        self.emit(Event::PromptRenamed { prompt: prompt.id, from: name.clone(), name: to.clone() });
        Ok(())
    }

    /// Rights go by name, so a rename could carry layers, or links to other prompts' layers, into the caller's sight.
    fn require_nothing_revealed(&self, prompt: &Prompt, to: &Name) -> Result<()> {
        let caller = self.caller;
        let from = prompt.name();
        let rights = [
            Caller::is_served,
            Caller::reads_text,
            Caller::reads_drafts,
            |caller: &Caller, name: &Name, scope: &Scope| caller.may_see(name, scope),
        ];
        let is_revealed =
            |line: &Line| rights.iter().any(|may| may(caller, to, &line.scope) && !may(caller, from, &line.scope));
        let renders_more = !caller.renders_wherever(from, to);
        let mut links = prompt.lines().flat_map(|line| &line.versions).flat_map(|version| version.facts.links());
        if prompt.layers().any(is_revealed)
            || renders_more && links.any(|link| !caller.renders_wherever(&link.name, to))
        {
            let message =
                format!("as `{to}`, this token could read layers or includes of `{from}` that it may not read now");
            return Err(Error::forbidden(message).hint("someone who may read them can rename it"));
        }
        Ok(())
    }

    pub(super) fn set_archived(&mut self, address: &PromptAddress, archived: bool) -> Result<()> {
        let prompt = self.addressed(address, Permission::Delete)?;
        self.require_all_labels(prompt, &address.name)?;
        let id = prompt.id;
        if prompt.header.now().archived != archived {
            self.emit(if archived {
                Event::PromptArchived { prompt: id }
            } else {
                Event::PromptRestored { prompt: id }
            });
        }
        Ok(())
    }

    pub(super) fn set_default_label(&mut self, name: &Name, label: &Label) -> Result<()> {
        let base = Scope::default();
        self.require_promote(name, &base, label)?;
        let (prompt, header) = self.state.live(name, &base, NOW)?;
        let old = &header.default_label;
        self.require_promote(name, &base, old)?;
        if prompt.base.labelled(label, NOW).is_none() {
            let message = format!("`{name}` has no label `{label}` to make its default");
            return Err(Error::new(Code::LabelNotFound, message).with_kind(ErrorKind::Refused));
        }
        if old == label {
            return Ok(());
        }
        // A layer serves its default label whenever it lacks the one asked for, so this could switch it off.
        if let Some(line) =
            prompt.layers().find(|line| line.labelled(old, NOW).is_some() && line.labelled(label, NOW).is_none())
        {
            let message = |which: &str| format!("{which} has `{old}` and not `{label}`, and would stop applying");
            let mention = Mention { name: name.clone(), scope: line.scope.clone() };
            let error = Error::new(Code::LayerStranded, message(&format!("the layer at `{}`", line.scope)));
            return Err(error.concealed([mention], message("a layer")).hint(format!("give it `{label}` first")));
        }
        self.emit(Event::DefaultChanged { prompt: prompt.id, label: label.clone() });
        Ok(())
    }

    pub(super) fn describe(
        &mut self,
        address: &PromptAddress,
        description: Option<&String>,
        tags: Option<&Vec<String>>,
    ) -> Result<()> {
        let name = &address.name;
        // A layer has no description of its own, so the one that comes with its save is its prompt's.
        let is_saved = |scope: &&Scope| {
            self.outcome.saved.last().is_some_and(|saved| (&saved.name, &saved.scope) == (name, *scope))
        };
        let saved = address.scope.as_ref().filter(is_saved).and_then(|scope| self.state.find(name, scope, NOW));
        let prompt = match saved {
            // Whoever may create a prompt may describe it then.
            Some(prompt) if self.before.state.try_prompt(prompt.id).is_none() => prompt,
            Some(prompt) if prompt.owner.is_none() => {
                self.addressed(&PromptAddress::shared(name), Permission::Update)?
            }
            _ => self.addressed(address, Permission::Update)?,
        };
        let old = &*prompt.header.now().details;
        let details = Details {
            description: description.unwrap_or(&old.description).clone(),
            tags: tags.unwrap_or(&old.tags).clone(),
        };
        details.validate().map_err(|error| error.in_prompt(name))?;
        if details != *old {
            let prompt = prompt.id;
            let details = self.blobs.put(encode(&details));
            self.emit(Event::PromptDescribed { prompt, details, scope: None });
        }
        Ok(())
    }

    /// The prompt, if the caller holds `permission` on its own line. The refusal is the same whether or not it exists.
    fn addressed(&self, PromptAddress { name, scope }: &PromptAddress, permission: Permission) -> Result<&Prompt> {
        if let Some(scope) = scope {
            self.caller.require(permission, name, scope)?;
            let prompt =
                if scope.is_base() { self.state.shared(name, NOW) } else { self.state.template(name, scope, NOW) };
            return prompt.ok_or_else(|| no_prompt(name));
        }
        let mut own =
            self.state.named(name, NOW).filter(|prompt| self.caller.may(permission, name, &prompt.base.scope));
        match (own.next(), own.next()) {
            (Some(first), Some(_)) if first.owner.is_some() => {
                Err(Error::new(Code::InvalidScope, format!("several users have a `{name}` of their own"))
                    .hint("name one with `scope`"))
            }
            (Some(prompt), _) => Ok(prompt),
            (None, _) => self.caller.require(permission, name, &Scope::default()).and(Err(no_prompt(name))),
        }
    }

    /// Renaming, archiving or restoring changes every reference, also those by number to versions whose label has
    /// moved on. So it needs promote on each label that the prompt has ever had.
    fn require_all_labels(&self, prompt: &Prompt, under: &Name) -> Result<()> {
        prompt.base.labels_ever(None).try_for_each(|label| self.require_promote(under, &prompt.base.scope, label))
    }
}
