//! The rules of the catalogue, and of the versions that name its models.

use super::Transaction;
use crate::model::name::check_title;
use crate::model::{
    CONDENSING_MODEL, Code, DocumentKind, Error, Event, Kind, Model, Place, Provider, Reference, Result, Warning,
    limits,
};
use crate::render::View;
use crate::state::{NOW, Version};

impl Transaction<'_> {
    pub(super) fn set_provider(&mut self, name: &str, provider: Option<&Provider>) -> Result<()> {
        self.caller.require_admin()?;
        self.check_provider(name, provider)?;
        self.set_document(DocumentKind::Provider, name, provider)
    }

    pub(super) fn set_model(&mut self, name: &str, model: Option<&Model>) -> Result<()> {
        self.caller.require_admin()?;
        self.check_model(name, model)?;
        self.set_document(DocumentKind::Model, name, model)
    }

    pub(super) fn set_condensing_model(&mut self, model: Option<&String>) -> Result<()> {
        self.caller.require_admin()?;
        if let Some(model) = model {
            check_title("model", model)?;
            self.state.catalogue(NOW).usable(model, Kind::Generative)?;
        }
        self.set_document(DocumentKind::Setting, CONDENSING_MODEL, model)
    }

    fn check_provider(&self, name: &str, provider: Option<&Provider>) -> Result<()> {
        let catalogue = self.state.catalogue(NOW);
        let mut models = catalogue.models.iter().filter(|(_, model)| model.provider == name);
        let Some(provider) = provider else {
            let in_use = |(model, _)| Error::new(Code::InUse, format!("the provider `{name}` has the model `{model}`"));
            return models.next().map_or(Ok(()), |first| Err(in_use(first).hint("remove its models first")));
        };
        let old = catalogue.providers.get(name);
        limits::check_count("providers", catalogue.providers.len() + usize::from(old.is_none()), limits::CATALOGUE)?;
        let same_key = old.filter(|old| old.sealed_key.is_some() && old.sealed_key == provider.sealed_key);
        // Otherwise whoever may edit a provider could have its key sent to an address of their own.
        if same_key.is_some_and(|old| (old.driver, &old.base_url) != (provider.driver, &provider.base_url)) {
            let error = Error::new(Code::KeyNeeded, "a new address or driver needs the key again");
            return Err(error.in_field("api_key").hint("send the key, or null to drop the stored one"));
        }
        for (slug, model) in models {
            let unfit = |error: Error| Error::new(Code::InUse, format!("the model `{slug}` would not fit: {error}"));
            model.check_driver(provider.driver).map_err(unfit)?;
        }
        Ok(())
    }

    fn check_model(&self, name: &str, new: Option<&Model>) -> Result<()> {
        let catalogue = self.state.catalogue(NOW);
        let old = catalogue.models.get(name);

        if let Some(model) = &new {
            limits::check_count("models", catalogue.models.len() + usize::from(old.is_none()), limits::CATALOGUE)?;
            check_title("model id", &model.model_id)?;
            check_title("provider", &model.provider)?;
            let provider = catalogue.providers.get(&model.provider).ok_or_else(|| {
                Error::new(Code::UnknownProvider, format!("there is no provider `{}`", model.provider))
            })?;
            model.check_driver(provider.driver)?;
        }
        let kind = new.map(|model| model.kind);
        if kind == old.map(|model| model.kind) {
            return Ok(());
        }
        let stranded = self.users_of(name).find(|(_, needed)| Some(*needed) != kind);
        stranded.map_or(Ok(()), |(user, needed)| {
            Err(Error::new(Code::InUse, format!("`{user}` uses `{name}` as a {needed} model"))
                .hint("move that to another model first; a model in use can be disabled"))
        })
    }

    /// What is served with this model, and the kind that each needs.
    fn users_of<'a>(&'a self, model: &'a str) -> impl Iterator<Item = (String, Kind)> + 'a {
        let live = self.state.prompts().filter(|prompt| prompt.live_header(NOW).is_some());
        let labelled = live.flat_map(move |prompt| {
            let held = prompt.lines().flat_map(|line| line.served_at(NOW));
            held.filter(move |(_, version)| self.model_of(version) == Some(model))
                .map(|(label, version)| (Reference::label(prompt.name(), label).to_string(), version.facts.kind))
        });
        let condenses = self.state.catalogue(NOW).condensing_model.as_deref() == Some(model);
        labelled.chain(condenses.then(|| (CONDENSING_MODEL.into(), Kind::Generative)))
    }

    /// Its own, or that of what it extends.
    fn model_of<'a>(&'a self, version: &'a Version) -> Option<&'a str> {
        let view = View::new(&self.state, NOW);
        version.facts.model.as_deref().or_else(|| view.select(version.facts.extends.as_ref()?).ok()?.model())
    }

    /// For each version that this commit saves or labels. Gives the warnings of models that the catalogue lacks.
    pub(super) fn check_models_in_use(&self) -> Result<Vec<Warning>> {
        let catalogue = self.state.catalogue(NOW);
        for event in &self.events {
            let (Event::VersionSaved { prompt, scope, version, .. }
            | Event::LabelMoved { prompt, scope, to: Some(version), .. }) = event
            else {
                continue;
            };
            let prompt = self.state.prompt(*prompt);
            let version = self.state.scope(*scope).and_then(|scope| prompt.line(scope)?.version(*version));
            if let Some((model, version)) = version.and_then(|version| Some((self.model_of(version)?, version))) {
                let checked = catalogue.check_model(model, version.facts.kind);
                checked.map_err(|error| error.in_prompt(prompt.name()).in_field("model"))?;
            }
        }
        let mut warnings = Vec::new();
        for (save, ..) in &self.saves {
            if let Some(model) = save.checked.content.model.as_ref().filter(|it| !catalogue.models.contains_key(*it)) {
                let message = format!("the catalogue has no model `{model}`: it is passed through, and cannot be run");
                let place = Place { field: Some("model".into()), ..Place::default() };
                warnings.push(Warning::new("unknown_model", message, place).in_prompt(&save.name));
            }
        }
        Ok(warnings)
    }
}
