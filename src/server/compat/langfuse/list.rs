//! Listing prompts, in order of name. A token sees those that it may read, and drafts only if it may read those.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::fetch::config;
use super::filter::conditions;
use super::versions::{labelled, labels_of, type_of};
use super::wire::{List, PAGE, PRODUCTION, Type};
use crate::model::{Code, Context, Error, Kind, Result, Scope, unless_erased};
use crate::query::{Reader, Version, VisibleLine};

const DEFAULT_LIMIT: usize = 10;

/// A prompt, and those of its versions that meet the conditions: at least one, oldest first.
type Row<'a> = (VisibleLine<'a>, Vec<&'a Version>);

fn invalid(message: impl std::fmt::Display) -> Error {
    Error::new(Code::InvalidQuery, message)
}

fn limit(request: &List) -> Result<usize> {
    let limit = Some(request.limit.unwrap_or(DEFAULT_LIMIT)).filter(|limit| (1..=PAGE).contains(limit));
    limit.ok_or_else(|| invalid(format!("`limit` must be from 1 to {PAGE}")))
}

fn rows<'a>(
    reader: Reader<'a>,
    request: &List,
    after: &str,
) -> Result<impl Iterator<Item = Result<Row<'a>>> + use<'a>> {
    let conditions = conditions(request)?;
    let lines = reader.lines(Scope::default(), "", after);
    let listed = lines.filter(|line| line.has_readable_text() && !line.is_archived() && line.kind() != Kind::Decision);
    let rows = listed.map(move |line| {
        let mut matching = Vec::new();
        for version in line.versions() {
            let mut verdicts = conditions.iter().map(|condition| condition.holds(line, version));
            if verdicts.find(|verdict| *verdict != Ok(true)).unwrap_or(Ok(true))? {
                matching.push(version);
            }
        }
        Ok((!matching.is_empty()).then_some((line, matching)))
    });
    Ok(rows.filter_map(Result::transpose))
}

pub fn by_page(reader: Reader, request: &List) -> Result<Value> {
    let limit = limit(request)?;
    let page = request.page.unwrap_or(1);
    let skipped = page.checked_sub(1).ok_or_else(|| invalid("`page` counts from 1"))?.saturating_mul(limit);
    let mut data = Vec::new();
    let mut total = 0_usize;
    for row in rows(reader, request, "")? {
        let (line, matching) = row?;
        if total >= skipped && data.len() < limit {
            data.push(summary(line, &matching)?);
        }
        total += 1;
    }
    let meta = json!({"page": page, "limit": limit, "totalItems": total, "totalPages": total.div_ceil(limit)});
    Ok(json!({"data": data, "meta": meta, "pagination": meta}))
}

fn summary<'a>(line: VisibleLine<'a>, matching: &[&'a Version]) -> Result<Value> {
    let last = matching.last().expect("a row has a version");
    let updated = matching.iter().map(|version| line.updated(version)).fold(0, u64::max);
    // A version that was erased, or whose reference is gone, has no plan, and is still listed.
    let last_config =
        line.select(None, last).and_then(|selected| selected.plan(Context::Chat)).map(config).or_else(|_| {
            unless_erased(line.content(last))
                .map(|content| content.and_then(|it| it.config.clone()).unwrap_or(json!({})))
        })?;
    Ok(json!({
        "name": line.name(),
        "type": type_of(line, last)?.unwrap_or(Type::Text),
        "versions": matching.iter().map(|version| version.number).collect::<Vec<_>>(),
        "labels": matching.iter().flat_map(|version| labels_of(line, version)).collect::<IndexSet<_>>(),
        "tags": line.details().tags,
        "lastUpdatedAt": line.time_of(updated)?,
        "lastConfig": last_config,
    }))
}

pub fn by_cursor(reader: Reader, request: &List) -> Result<Value> {
    let limit = limit(request)?;
    let after = BASE64_URL_SAFE_NO_PAD.decode(request.cursor.as_deref().unwrap_or_default()).ok();
    let after = after.and_then(|bytes| String::from_utf8(bytes).ok());
    let after = after.ok_or_else(|| invalid("`cursor` must be the `meta.cursor` of the page before"))?;
    let found: Vec<Row> = rows(reader, request, &after)?.take(limit + 1).collect::<Result<_>>()?;
    let mut meta = json!({"limit": limit});
    if found.len() > limit {
        meta["cursor"] = BASE64_URL_SAFE_NO_PAD.encode(&**found[limit - 1].0.name()).into();
    }
    let data = found.into_iter().take(limit).map(|(line, _)| {
        let saved = |version: &Version| line.time_of(version.revision);
        let latest = line.versions().next_back().expect("a row has a version");
        let production = labelled(line, PRODUCTION).ok().map(|(_, version)| version);
        Ok(json!({
            "name": line.name(),
            "type": type_of(line, latest)?.unwrap_or(Type::Text),
            "tags": line.details().tags,
            "latestVersion": latest.number,
            "latestVersionCreatedAt": saved(latest)?,
            "productionVersion": production.map(|version| version.number),
            "productionVersionCreatedAt": production.map(saved).transpose()?,
        }))
    });
    Ok(json!({"data": data.collect::<Result<Vec<_>>>()?, "meta": meta}))
}
