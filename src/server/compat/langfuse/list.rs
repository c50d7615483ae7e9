//! Listing prompts, in order of name. A token sees those that it may read, and drafts only if it may read those.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::fetch::{config, with_selection};
use super::filter::conditions;
use super::versions::{Versions, reads_drafts, type_of};
use super::wire::{List, PAGE, PRODUCTION, Type};
use crate::model::{Code, Context, Error, Kind, Permission, Result, Scope, Store, unless_erased};
use crate::registry::{Call, Registry, Stored};
use crate::render::Plan;
use crate::state::{NOW, Version};

const DEFAULT_LIMIT: usize = 10;

/// A prompt, and those of its versions that meet the conditions: at least one, oldest first.
type Row<'a> = (Versions<'a>, Vec<&'a Version>);

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidQuery, message)
}

fn limit(request: &List) -> Result<usize> {
    let limit = Some(request.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=PAGE).contains(limit));
    limit.ok_or_else(|| invalid(format!("`limit` must be from 1 to {PAGE}")))
}

fn readable<'a>(call: &Call, versions: Versions<'a>) -> impl DoubleEndedIterator<Item = &'a Version> + use<'a> {
    let name = &versions.header.name;
    let drafts = reads_drafts(&call.caller, name);
    let released = call.caller.may(Permission::Read, name, &Scope::default());
    versions.iter().filter(move |version| drafts || released && version.released.is_some())
}

fn rows<'a>(
    stored: &'a Stored,
    call: &'a Call,
    request: &List,
    after: &'a str,
) -> Result<impl Iterator<Item = Result<Row<'a>>> + use<'a>> {
    let state = &*call.state;
    let conditions = conditions(request)?;
    let listed = state
        .prompts_from(after, NOW)
        .filter(move |(prompt, header)| *header.name != *after && !header.archived && prompt.kind() != Kind::Decision);
    let rows = listed.map(move |(prompt, header)| {
        let versions = Versions { state, header, line: &prompt.base, at: NOW };
        let mut matching = Vec::new();
        for version in readable(call, versions) {
            let mut verdicts = conditions.iter().map(|condition| condition.holds(stored, versions, version));
            if verdicts.find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))? {
                matching.push(version);
            }
        }
        Ok((!matching.is_empty()).then_some((versions, matching)))
    });
    Ok(rows.filter_map(Result::transpose))
}

pub fn by_page(registry: &Registry, call: &Call, request: &List) -> Result<Value> {
    let stored = &*registry.stored;
    let limit = limit(request)?;
    let page = request.page.unwrap_or(1);
    let skipped = page.checked_sub(1).ok_or_else(|| invalid("`page` counts from 1"))?.saturating_mul(limit);
    let mut data = Vec::new();
    let mut total = 0_usize;
    for row in rows(stored, call, request, "")? {
        let (versions, matching) = row?;
        if total >= skipped && data.len() < limit {
            data.push(summary(stored, versions, &matching)?);
        }
        total += 1;
    }
    let meta = json!({"page": page, "limit": limit, "totalItems": total, "totalPages": total.div_ceil(limit)});
    Ok(json!({"data": data, "meta": meta, "pagination": meta}))
}

fn summary(stored: &Stored, versions: Versions, matching: &[&Version]) -> Result<Value> {
    let last = matching.last().expect("a row has a version");
    let updated = matching.iter().map(|version| versions.updated(version)).fold(0, u64::max);
    // A version that was erased, or whose reference is gone, has no plan, and is still listed.
    let last_config = with_selection(versions, None, last, |it| Plan::new(it, Context::Chat, stored).map(config))
        .or_else(|_| {
            unless_erased(stored.content(&last.content))
                .map(|content| content.and_then(|it| it.config.clone()).unwrap_or(json!({})))
        })?;
    Ok(json!({
        "name": versions.header.name,
        "type": type_of(versions.state, stored, last)?.unwrap_or(Type::Text),
        "versions": matching.iter().map(|version| version.number).collect::<Vec<_>>(),
        "labels": matching.iter().flat_map(|version| versions.labels(version)).collect::<IndexSet<_>>(),
        "tags": versions.header.details.tags,
        "lastUpdatedAt": stored.commit(updated)?.time(),
        "lastConfig": last_config,
    }))
}

pub fn by_cursor(registry: &Registry, call: &Call, request: &List) -> Result<Value> {
    let stored = &*registry.stored;
    let limit = limit(request)?;
    let after = BASE64_URL_SAFE_NO_PAD.decode(request.cursor.as_deref().unwrap_or_default()).ok();
    let after = after.and_then(|bytes| String::from_utf8(bytes).ok());
    let after = after.ok_or_else(|| invalid("`cursor` must be the `meta.cursor` of the page before"))?;
    let found: Vec<Row> = rows(stored, call, request, &after)?.take(limit + 1).collect::<Result<_>>()?;
    let mut meta = json!({"limit": limit});
    if found.len() > limit {
        meta["cursor"] = BASE64_URL_SAFE_NO_PAD.encode(&*found[limit - 1].0.header.name).into();
    }
    let saved = |version: &Version| stored.commit(version.revision).map(|commit| commit.time());
    let data = found.into_iter().take(limit).map(|(versions, _)| {
        let latest = readable(call, versions).next_back().expect("a row has a version");
        let production = versions.labelled(&call.caller, PRODUCTION).ok().map(|(_, version)| version);
        Ok(json!({
            "name": versions.header.name,
            "type": type_of(versions.state, stored, latest)?.unwrap_or(Type::Text),
            "tags": versions.header.details.tags,
            "latestVersion": latest.number,
            "latestVersionCreatedAt": saved(latest)?,
            "productionVersion": production.map(|version| version.number),
            "productionVersionCreatedAt": production.map(saved).transpose()?,
        }))
    });
    Ok(json!({"data": data.collect::<Result<Vec<_>>>()?, "meta": meta}))
}
