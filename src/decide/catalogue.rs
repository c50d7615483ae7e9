//! The rules of the catalogue, and of the versions that name its models.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Step;
use crate::model::name::check_title;
use crate::model::{
    CONDENSING_MODEL, Code, Error, Event, Kind, Model, Place, Provider, Reference, Result, Warning, limits,
};
use crate::render::View;
use crate::state::{NOW, Version};

fn read<T: DeserializeOwned>(body: &Value) -> Result<T> {
    T::deserialize(body).map_err(|error| Error::new(Code::InvalidField, error))
}

impl Step<'_> {
    /// Gives the document to store, which has the stored key if `body` says nothing of one.
    pub(super) fn check_provider(&self, name: &str, body: Option<&Value>) -> Result<Option<Value>> {
        self.caller.require_admin()?;
        let catalogue = self.state.catalogue(NOW);
        let mut models = catalogue.models.iter().filter(|(_, model)| model.provider == name);
        let Some(body) = body else {
            let in_use = |(model, _)| Error::new(Code::InUse, format!("the provider `{name}` has the model `{model}`"));
            return models.next().map_or(Ok(None), |first| Err(in_use(first).hint("remove its models first")));
        };
        let mut provider = read::<Provider>(body)?;
        let old = catalogue.providers.get(name);
        limits::check_count("providers", catalogue.providers.len() + usize::from(old.is_none()), limits::CATALOGUE)?;
        if let Some(old) = old.filter(|old| old.sealed_key.is_some() && body.get("sealed_key").is_none()) {
            // Otherwise whoever may edit a provider could have its key sent to an address of their own.
            if (old.driver, &old.base_url) != (provider.driver, &provider.base_url) {
                let error = Error::new(Code::KeyNeeded, "a new address or driver needs the key again");
                return Err(error.in_field("api_key").hint("send the key, or null to drop the stored one"));
            }
            provider.sealed_key.clone_from(&old.sealed_key);
        }
        for (slug, model) in models {
            let unfit = |error: Error| Error::new(Code::InUse, format!("the model `{slug}` would not fit: {error}"));
            model.check_driver(provider.driver).map_err(unfit)?;
        }
        Ok(Some(json!(provider)))
    }

    pub(super) fn check_model(&self, name: &str, body: Option<&Value>) -> Result<()> {
        self.caller.require_admin()?;
        let catalogue = self.state.catalogue(NOW);
        let old = catalogue.models.get(name);
        let new = body.map(read::<Model>).transpose()?;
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

    pub(super) fn check_setting(&self, name: &str, body: Option<&Value>) -> Result<()> {
        self.caller.require_admin()?;
        if name != CONDENSING_MODEL {
            return Err(Error::new(Code::SettingNotFound, format!("the only setting is `{CONDENSING_MODEL}`")));
        }
        let Some(model) = body.map(read::<String>).transpose()? else { return Ok(()) };
        check_title("model", &model)?;
        self.state.catalogue(NOW).usable(&model, Kind::Generative).map(drop)
    }

    /// What is served with this model, and the kind that each needs.
    fn users_of<'a>(&'a self, model: &'a str) -> impl Iterator<Item = (String, Kind)> + 'a {
        let live = self.state.prompts.iter().filter(|prompt| !prompt.header.now().archived);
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
        let view = View { state: &self.state, at: NOW, scopes: &[] };
        version.facts.model.as_deref().or_else(|| view.select(version.facts.extends.as_ref()?).ok()?.model())
    }

    /// For each version that this commit saves or labels.
    pub(super) fn check_models_in_use(&mut self) -> Result<()> {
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
        for (save, ..) in &self.saves {
            if let Some(model) = save.checked.content.model.as_ref().filter(|it| !catalogue.models.contains_key(*it)) {
                let message = format!("the catalogue has no model `{model}`: it is passed through, and cannot be run");
                let place = Place { field: Some("model".into()), ..Place::default() };
                self.outcome.warnings.push(Warning::new("unknown_model", message, place).in_prompt(&save.name));
            }
        }
        Ok(())
    }
}
