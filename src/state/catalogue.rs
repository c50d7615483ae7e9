//! The catalogue, kept decoded because every read of a version with a model consults it.

use super::State;
use crate::model::{CONDENSING_MODEL, Code, DocumentKind, Error, Kind, Model, Provider, Result, decode, suggestion};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalogue {
    pub providers: imbl::OrdMap<String, Provider>,
    pub models: imbl::OrdMap<String, Model>,
    pub condensing_model: Option<String>,
}

impl Catalogue {
    pub fn entry(&self, name: &str) -> Option<(&Model, &Provider)> {
        let model = self.models.get(name)?;
        Some((model, self.providers.get(&model.provider)?))
    }

    /// As `entry`, if a prompt of this kind can be run on it.
    pub fn usable(&self, name: &str, kind: Kind) -> Result<(&Model, &Provider)> {
        let (model, provider) = self.entry(name).ok_or_else(|| {
            let hint = suggestion(name, self.models.keys().map(String::as_str));
            Error::new(Code::UnknownModel, format!("the catalogue has no model `{name}`"))
                .hint(hint.as_deref().unwrap_or("an administrator adds it with `promptd model set`"))
        })?;
        self.check_model(name, kind)?;
        if !provider.enabled {
            let message = format!("the provider `{}` of the model `{name}` is disabled", model.provider);
            return Err(Error::new(Code::ProviderDisabled, message));
        }
        Ok((model, provider))
    }

    /// Fails if the catalogue has this name, and a prompt of this kind may not take it up.
    pub fn check_model(&self, name: &str, kind: Kind) -> Result<()> {
        match self.models.get(name) {
            Some(model) if model.kind != kind => {
                Err(Error::new(Code::WrongKind, format!("`{name}` is a {} model, not a {kind} one", model.kind)))
            }
            Some(model) if !model.enabled => {
                Err(Error::new(Code::ModelDisabled, format!("the model `{name}` is disabled")))
            }
            _ => Ok(()),
        }
    }
}

impl State {
    pub fn catalogue(&self, at: u64) -> &Catalogue {
        self.catalogue.at(at).expect("the catalogue starts at revision 0")
    }

    pub(super) fn apply_to_catalogue(&mut self, kind: DocumentKind, id: &str, body: Option<&[u8]>) {
        fn set<T: Clone>(entries: &mut imbl::OrdMap<String, T>, id: &str, entry: Option<T>) {
            match entry {
                Some(entry) => entries.insert(id.into(), entry),
                None => entries.remove(id),
            };
        }
        let mut catalogue = self.catalogue.now().clone();
        match kind {
            DocumentKind::Provider => set(&mut catalogue.providers, id, body.and_then(|bytes| decode(bytes).ok())),
            DocumentKind::Model => set(&mut catalogue.models, id, body.and_then(|bytes| decode(bytes).ok())),
            DocumentKind::Setting if id == CONDENSING_MODEL => {
                catalogue.condensing_model = body.and_then(|bytes| decode(bytes).ok());
            }
            _ => return,
        }
        self.catalogue.set(self.revision, catalogue);
    }
}
