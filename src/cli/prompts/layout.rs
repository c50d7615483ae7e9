//! Output for people. Users' text passes through a cell or is indented, so it cannot pass for a row of ours.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::api::{MovedLabel, Written};
use crate::cli::session::one_line;
use crate::cli::{Session, printable};
use crate::model::diff::{Change, ChangeKind};
use crate::model::{Label, Scope, Share, Time};

/// A longer cell pushes the rest of its own row along, instead of widening every row.
const COLUMN_WIDTH: usize = 48;

/// Rows in columns, one line each. With no rows there is no heading either.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut rows = rows.into_iter().peekable();
    if rows.peek().is_none() { String::new() } else { columns([heading.map(String::from)].into_iter().chain(rows)) }
}

/// Named values, without those that are empty.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    columns(fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| [format!("{name}:"), value]))
}

pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(COLUMN_WIDTH)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", joined(cells, "  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A heading with a text of any length below it.
pub fn block(heading: &str, text: &str) -> String {
    let lines: String = printable(text).lines().map(|line| format!("    {line}\n")).collect();
    format!("{}\n{lines}", one_line(heading))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

pub fn or(value: Option<impl Display>, absent: &str) -> String {
    value.map_or(absent.into(), |value| value.to_string())
}

pub fn labels(labels: &BTreeMap<Label, u32>) -> String {
    joined(labels.iter().map(|(label, version)| format!("{label}={version}")), " ")
}

/// To the second, in UTC.
pub fn time(time: Time) -> String {
    let text = time.to_string();
    format!("{}Z", text.split('.').next().unwrap_or_default())
}

pub fn scoped(what: impl Display, scope: &Scope) -> String {
    if scope.is_base() { what.to_string() } else { format!("{what} ({scope})") }
}

pub fn step(from: Option<u32>, to: Option<u32>) -> String {
    format!("{} -> {}", or(from, "none"), or(to, "none"))
}

pub fn moves(moved: &[MovedLabel]) -> String {
    let change = |it: &MovedLabel| {
        it.split
            .as_deref()
            .map_or(step(it.from, it.to), |split| format!("{} -> {}", or(it.from, "none"), shares(split)))
    };
    columns(moved.iter().map(|it| [scoped(format!("{}@{}", it.name, it.label), &it.scope), change(it)]))
}

pub fn shares(shares: &[Share]) -> String {
    joined(shares.iter().map(|share| format!("{} ({}%)", share.version, share.percent)), ", ")
}

pub fn proposed(proposal: u32) -> String {
    format!("Not live yet: someone else must run `promptd approve {proposal}`.")
}

/// Prints what a write did, in the words of `done`, or what its dry run would do.
pub fn written(session: &Session, answer: &Written, done: &str) {
    session.warn(&answer.warnings);
    session.print(answer, |answer| {
        let outcome = match &answer.affects {
            Some(affects) => {
                let changing = affects.iter().map(|it| ("Would change", scoped(&it.reference, &it.scope)));
                fields(changing)
                    + if answer.needs_approval { "It would need approval.\n" } else { "" }
                    + "Dry run: nothing was written."
            }
            None if let Some(proposal) = answer.proposal => proposed(proposal),
            None if answer.changed => format!("{} (revision {}).", one_line(done), answer.revision),
            None => "Nothing to change.".into(),
        };
        moves(&answer.moved) + &outcome
    });
}

/// Each line of users' text starts with a diff's sign.
pub fn change(Change { change, section, field, before, after, patch }: &Change) -> String {
    let (verb, values) = match change {
        ChangeKind::Added => ("added", format!("+{after}")),
        ChangeKind::Removed => ("removed", format!("-{before}")),
        ChangeKind::Changed => ("changed", format!("-{before}\n+{after}")),
    };
    let place = section.as_ref().map_or(field.clone(), |section| format!("section {section}, {field}"));
    let lines = printable(patch.as_ref().unwrap_or(&values));
    format!("{}: {verb}\n{}\n", one_line(&place), lines.trim_end_matches('\n'))
}
