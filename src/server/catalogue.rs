//! The routes of policies, providers, models and settings.
//!
//! `PUT` replaces a document. `PATCH` changes the fields that it is given, and builds on what is stored at that moment.

use std::sync::Arc;

use serde_json::Value;

use super::http::{Id, Json, Query, Routes, Wrote};
use super::providers;
use super::writes::write_one;
use crate::api::{
    AsOf, ChangeModel, ChangePolicy, ChangeProvider, KeyStatus, ProviderDetails, Providers, SetModel, SetPolicy,
    SetProvider, SetSetting, WithReason, Written,
};
use crate::decide::{Assumption, Command, Outcome, Write};
use crate::model::{CONDENSING_MODEL, Code, DocumentKind, Error, Model, Policy, Provider, Result};
use crate::query::Administrator;
use crate::registry::{Call, Holder, Registry, Vault};

pub fn add(routes: &mut Routes) {
    routes.add("PUT /v1/policies/{id}", "Set a label policy", |registry, call, (Id(id), Json(request))| async move {
        let SetPolicy { names, labels, rules, reason } = request;
        write_one(&registry, &call, Command::SetPolicy { id, policy: Some(Policy { names, labels, rules }) }, reason)
            .await
            .map(Wrote::from)
    });
    routes.add(
        "PATCH /v1/policies/{id}",
        "Change some fields of a label policy",
        |registry, call, (Id(id), Json::<ChangePolicy>(request))| async move {
            let plan = |stored: Administrator| changed_policy(&id, stored.policy(&id), &request);
            change(&registry, &call, (DocumentKind::Policy, &id), &request.reason, plan).await
        },
    );

    routes.add("GET /v1/providers", "List providers", |registry, call, Query(AsOf { at })| async move {
        let all = registry.reader(&call)?.at(at)?.administrator()?.providers();
        Ok(Json(Providers {
            providers: all.map(|(slug, provider)| details(&registry.vault, slug, provider)).collect(),
        }))
    });
    routes.add(
        "GET /v1/providers/{slug}",
        "One provider",
        |registry, call, (Id(slug), Query(AsOf { at }))| async move {
            let provider = registry.reader(&call)?.at(at)?.administrator()?.provider(&slug);
            Ok(Json(details(&registry.vault, &slug, provider.ok_or_else(|| DocumentKind::Provider.not_found(&slug))?)))
        },
    );
    routes.add("PUT /v1/providers/{slug}", "Set a provider", |registry, call, (Id(slug), Json(request))| {
        let SetProvider { driver, base_url, api_key, enabled, reason } = request;
        change_provider(
            registry,
            call,
            slug,
            ChangeProvider { driver: Some(driver), base_url: Some(base_url), api_key, enabled: Some(enabled), reason },
        )
    });
    routes.add(
        "PATCH /v1/providers/{slug}",
        "Change some fields of a provider",
        |registry, call, (Id(slug), Json(request))| change_provider(registry, call, slug, request),
    );

    routes.read("GET /v1/models", "List models", |reader, Query(when)| reader.models(&when).map(Json));
    routes.read("GET /v1/models/{slug}", "One model", |reader, (Id(slug), Query(when))| {
        reader.model(&slug, &when).map(Json)
    });
    routes.add("PUT /v1/models/{slug}", "Set a model", |registry, call, (Id(id), Json(request))| async move {
        let SetModel { provider, model_id, kind, enabled, structured_output, reason } = request;
        let model = Some(Model { provider, model_id, kind, enabled, structured_output });
        write_one(&registry, &call, Command::SetModel { id, model }, reason).await.map(Wrote::from)
    });
    routes.add(
        "PATCH /v1/models/{slug}",
        "Change some fields of a model",
        |registry, call, (Id(id), Json::<ChangeModel>(request))| async move {
            let plan = |stored: Administrator| changed_model(&id, stored.model(&id), &request);
            change(&registry, &call, (DocumentKind::Model, &id), &request.reason, plan).await
        },
    );

    routes.read("GET /v1/settings", "The registry's settings", |reader, Query(when)| reader.settings(&when).map(Json));
    routes.add(
        "PUT /v1/settings/{name}",
        "Change a setting",
        |registry, call, (Id(name), Json(SetSetting { value, reason }))| async move {
            write_one(&registry, &call, setting(&name, Some(value))?, reason).await.map(Wrote::from)
        },
    );

    type Removal = fn(String) -> Result<Command>;
    let removals: [(_, _, Removal); 4] = [
        ("DELETE /v1/policies/{id}", "Remove a label policy", |id| Ok(Command::SetPolicy { id, policy: None })),
        ("DELETE /v1/providers/{slug}", "Remove a provider that has no models", |id| {
            Ok(Command::SetProvider { id, provider: None })
        }),
        ("DELETE /v1/models/{slug}", "Remove a model that nothing labelled uses", |id| {
            Ok(Command::SetModel { id, model: None })
        }),
        ("DELETE /v1/settings/{name}", "Clear a setting", |name| setting(&name, None)),
    ];
    for (route, summary, removal) in removals {
        routes.add(route, summary, move |registry, call, (Id(id), Query(WithReason { reason }))| async move {
            write_one(&registry, &call, removal(id)?, reason).await.map(Wrote::from)
        });
    }
}

/// Commits the command that `plan` makes of the stored document, and plans again if someone changes that meanwhile.
pub async fn change_document<T: Default>(
    registry: &Registry,
    call: &Call,
    (kind, id): (DocumentKind, &str),
    reason: &Option<String>,
    plan: impl Fn(Administrator) -> Result<(Command, T)>,
) -> Result<(Outcome, T)> {
    let planned = |call: &Call| {
        let (command, found) = plan(registry.serving_reader(call).administrator()?)?;
        let unchanged = registry.planner(call).assume(Assumption::Document(kind, id.into()));
        Ok((Some(Write::new([unchanged, command], reason.clone())), found))
    };
    registry.transact(call, |call| std::future::ready(planned(&call))).await
}

async fn change(
    registry: &Registry,
    call: &Call,
    document: (DocumentKind, &str),
    reason: &Option<String>,
    plan: impl Fn(Administrator) -> Result<Command>,
) -> Result<Wrote<Written>> {
    let (outcome, ()) = change_document(registry, call, document, reason, |stored| Ok((plan(stored)?, ()))).await?;
    Ok(Written::from(outcome).into())
}

/// The given value of a field, or else the stored one.
pub fn given_or<T: Clone>(field: &str, given: &Option<T>, stored: Option<&T>) -> Result<T> {
    let missing = || {
        Error::new(Code::InvalidField, format!("there is none with this id yet, and a new one needs `{field}`"))
            .in_field(field)
    };
    given.as_ref().or(stored).cloned().ok_or_else(missing)
}

fn changed_policy(id: &str, old: Option<&Policy>, request: &ChangePolicy) -> Result<Command> {
    let policy = Policy {
        names: given_or("names", &request.names, old.map(|old| &old.names))?,
        labels: given_or("labels", &request.labels, old.map(|old| &old.labels))?,
        rules: given_or("rules", &request.rules, old.map(|old| &old.rules))?,
    };
    Ok(Command::SetPolicy { id: id.into(), policy: Some(policy) })
}

fn changed_model(id: &str, old: Option<&Model>, request: &ChangeModel) -> Result<Command> {
    let model = Model {
        provider: given_or("provider", &request.provider, old.map(|old| &old.provider))?,
        model_id: given_or("model_id", &request.model_id, old.map(|old| &old.model_id))?,
        kind: request.kind.or(old.map(|old| old.kind)).unwrap_or_default(),
        enabled: request.enabled.unwrap_or(old.is_none_or(|old| old.enabled)),
        structured_output: request.structured_output.unwrap_or(old.is_some_and(|old| old.structured_output)),
    };
    Ok(Command::SetModel { id: id.into(), model: Some(model) })
}

async fn change_provider(
    registry: Arc<Registry>,
    call: Call,
    slug: String,
    request: ChangeProvider,
) -> Result<Wrote<Written>> {
    let call = if matches!(request.api_key, Some(Some(_))) { call.with_secret(&registry.vault) } else { call };
    let plan = |stored: Administrator| {
        let provider = changed_provider(&registry, &slug, stored.provider(&slug), &request)?;
        Ok(Command::SetProvider { id: slug.clone(), provider: Some(provider) })
    };
    change(&registry, &call, (DocumentKind::Provider, &slug), &request.reason, plan).await
}

fn changed_provider(
    registry: &Registry,
    slug: &str,
    old: Option<&Provider>,
    request: &ChangeProvider,
) -> Result<Provider> {
    let driver = given_or("driver", &request.driver, old.map(|old| &old.driver))?;
    // The old vendor's own address would be of no use to another driver.
    let kept = old.filter(|old| old.driver == driver || old.driver.default_address() != Some(&old.base_url));
    let address = request.base_url.as_ref().map_or(kept.map(|old| &*old.base_url), Option::as_deref);
    let mut provider = Provider {
        driver,
        base_url: providers::address(driver, address)?,
        enabled: request.enabled.unwrap_or(old.is_none_or(|old| old.enabled)),
        sealed_key: old.and_then(|old| old.sealed_key.clone()),
    };
    match &request.api_key {
        None => {}
        Some(None) => provider.sealed_key = None,
        Some(Some(key)) => {
            registry.check_shared_key("this provider's key")?;
            let key = providers::checked_key(key)?;
            // Each sealing differs, so the stored one is kept if it fits: the same request again changes nothing.
            if registry.vault.key_of(slug, &provider).ok().flatten().as_ref() != Some(&key) {
                provider.sealed_key = Some(registry.vault.seal(Holder::Provider(slug, &provider), &key.0));
            }
        }
    }
    Ok(provider)
}

fn details(vault: &Vault, slug: &str, provider: &Provider) -> ProviderDetails {
    let key_status = match vault.key_of(slug, provider) {
        Ok(None) => KeyStatus::None,
        Ok(Some(_)) => KeyStatus::Stored,
        Err(_) => KeyStatus::Unreadable,
    };
    let Provider { driver, base_url, enabled, .. } = provider.clone();
    ProviderDetails { slug: slug.into(), driver, base_url, enabled, key_status }
}

fn setting(name: &str, value: Option<Value>) -> Result<Command> {
    if name != CONDENSING_MODEL {
        return Err(Error::new(Code::SettingNotFound, format!("the only setting is `{CONDENSING_MODEL}`")));
    }
    let model = value.map(serde_json::from_value).transpose().map_err(|error| Error::new(Code::InvalidField, error))?;
    Ok(Command::SetCondensingModel(model))
}
