//! Managing providers, models and settings.

use serde_json::{Value, json};

use super::{Call, Registry};
use crate::api::{
    AsOf, KeyStatus, ModelDetails, ModelStatus, Models, ProviderDetails, Providers, SetModel, SetProvider, Settings,
    Written,
};
use crate::decide::Command;
use crate::model::{Code, DocumentKind, Error, Kind, Model, Provider, Result};
use crate::server::providers::{self, Holder};
use crate::state::{Catalogue, NOW};

pub(super) fn model_status(catalogue: &Catalogue, name: &str, kind: Kind) -> ModelStatus {
    let entry = catalogue.entry(name);
    ModelStatus {
        model_id: entry.map(|(model, _)| model.model_id.clone()),
        model_driver: entry.map(|(_, provider)| provider.driver),
        model_usable: entry.is_some() && catalogue.usable(name, kind).is_ok(),
    }
}

fn model_details(catalogue: &Catalogue, slug: &str) -> Option<ModelDetails> {
    let (model, provider) = catalogue.entry(slug)?;
    let usable = catalogue.usable(slug, model.kind).is_ok();
    Some(ModelDetails { slug: slug.into(), model: model.clone(), driver: provider.driver, usable })
}

fn missing(shelf: DocumentKind, slug: &str) -> Error {
    Error::new(Code::DocumentNotFound, format!("there is no {shelf} `{slug}`"))
}

impl Registry {
    fn catalogue_at<'a>(&self, call: &'a Call, when: &AsOf) -> Result<&'a Catalogue> {
        Ok(call.state.catalogue(self.revision_at(call, when.at)?))
    }

    pub fn providers(&self, call: &Call, when: &AsOf) -> Result<Providers> {
        call.caller.require_admin()?;
        let all = self.catalogue_at(call, when)?.providers.iter();
        Ok(Providers { providers: all.map(|(slug, provider)| self.provider_details(slug, provider)).collect() })
    }

    pub fn provider(&self, call: &Call, slug: &str, when: &AsOf) -> Result<ProviderDetails> {
        call.caller.require_admin()?;
        let provider =
            self.catalogue_at(call, when)?.providers.get(slug).ok_or_else(|| missing(DocumentKind::Provider, slug))?;
        Ok(self.provider_details(slug, provider))
    }

    fn provider_details(&self, slug: &str, provider: &Provider) -> ProviderDetails {
        let key_status = match self.vault.key_of(slug, provider) {
            Ok(None) => KeyStatus::None,
            Ok(Some(_)) => KeyStatus::Stored,
            Err(_) => KeyStatus::Unreadable,
        };
        let Provider { driver, base_url, enabled, .. } = provider.clone();
        ProviderDetails { slug: slug.into(), driver, base_url, enabled, key_status }
    }

    /// Any token may list them: an author has to choose one.
    pub fn models(&self, call: &Call, when: &AsOf) -> Result<Models> {
        let catalogue = self.catalogue_at(call, when)?;
        Ok(Models { models: catalogue.models.keys().filter_map(|slug| model_details(catalogue, slug)).collect() })
    }

    pub fn model(&self, call: &Call, slug: &str, when: &AsOf) -> Result<ModelDetails> {
        model_details(self.catalogue_at(call, when)?, slug).ok_or_else(|| missing(DocumentKind::Model, slug))
    }

    pub fn settings(&self, call: &Call, when: &AsOf) -> Result<Settings> {
        Ok(Settings { condensing_model: self.catalogue_at(call, when)?.condensing_model.clone() })
    }

    pub async fn set_provider(&self, call: &Call, slug: String, request: SetProvider) -> Result<Written> {
        call.caller.require_admin()?;
        let SetProvider { driver, base_url, api_key, enabled, reason } = request;
        let base_url = providers::address(driver, base_url.as_deref())?;
        let mut provider = Provider { driver, base_url, enabled, sealed_key: None };
        if let Some(Some(key)) = &api_key {
            self.check_shared_key("this provider's key")?;
            // Each sealing differs, so the stored one is kept if it fits: the same request again changes nothing.
            let key = providers::checked_key(key)?;
            provider.sealed_key = call.state.catalogue(NOW).providers.get(&slug).and_then(|old| old.sealed_key.clone());
            if self.vault.key_of(&slug, &provider).ok().flatten().as_ref() != Some(&key) {
                provider.sealed_key = Some(self.vault.seal(Holder::Provider(&slug, &provider), &key.0));
            }
        }
        let mut body = json!(provider);
        if api_key.is_none() {
            body.as_object_mut().map(|fields| fields.remove("sealed_key"));
        }
        let mut call = call.clone();
        if let (Some(request), Some(Some(_))) = (&mut call.request, &api_key) {
            request.fingerprint = self.vault.disguise(request.fingerprint);
        }
        self.set_document(&call, DocumentKind::Provider, slug, Some(body), reason).await
    }

    pub async fn set_model(&self, call: &Call, slug: String, request: SetModel) -> Result<Written> {
        let SetModel { provider, model_id, kind, enabled, structured_output, reason } = request;
        let model = Model { provider, model_id, kind, enabled, structured_output };
        self.set_document(call, DocumentKind::Model, slug, Some(json!(model)), reason).await
    }

    /// No body removes the document.
    pub async fn set_document(
        &self,
        call: &Call,
        shelf: DocumentKind,
        id: String,
        body: Option<Value>,
        reason: Option<String>,
    ) -> Result<Written> {
        self.write_one(call, Command::SetDocument { shelf, id, body }, reason).await
    }
}
