//! Search in names and text. It scans lower-case copies of the versions, which a bounded cache keeps by content.

use std::collections::BTreeMap;
use std::sync::Arc;

use memchr::memmem::Finder;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{Reader, VisibleLine};
use crate::api::console::{Counted, Excerpt, Found, FoundPrompt, Search};
use crate::api::page_size;
use crate::model::{Content, Digest, Place, Result, Scope, limits, unless_erased};
use crate::state::{Header, Version};

const WORDS: usize = 16;
/// Characters of an excerpt before the match, and in all.
const LEAD: usize = 40;
const EXCERPT: usize = 160;

/// The cache of versions' text in lower case, by their id.
pub trait FoldedTexts {
    fn get_or(&self, id: &Digest, fold: &dyn Fn() -> Result<Arc<str>>) -> Result<Arc<str>>;
}

/// Character by character, so that a word folds alike wherever it stands.
fn fold(text: &str) -> String {
    match text {
        _ if text.is_ascii() => text.to_ascii_lowercase(),
        _ if is_nfc(text) => text.chars().flat_map(char::to_lowercase).collect(),
        _ => text.nfc().flat_map(char::to_lowercase).collect(),
    }
}

fn excerpt(version: u32, content: &Content, word: &Finder) -> Option<Excerpt> {
    content.templates().into_iter().find_map(|(place, text)| {
        let folded = fold(text);
        let before = &folded[..word.find(folded.as_bytes())?];
        let index = before.matches('\n').count();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let skipped = before[start..].chars().count().saturating_sub(LEAD);
        let shown: String = text.split('\n').nth(index)?.chars().skip(skipped).take(EXCERPT).collect();
        let text = format!("{}{}", if skipped > 0 { "…" } else { "" }, shown.trim());
        Some(Excerpt { version, place: Place { line: Some(index + 1), ..place }, text })
    })
}

fn counted(counts: BTreeMap<&str, usize>) -> Vec<Counted> {
    counts.into_iter().take(limits::PAGE).map(|(name, count)| Counted { name: name.into(), count }).collect()
}

/// The words that a prompt's name, description and tags leave to be found in its text.
fn words_left<'a>(header: &Header, words: &'a [Finder<'a>]) -> Vec<&'a Finder<'a>> {
    if words.is_empty() {
        return Vec::new();
    }
    let about = fold(&format!("{}\n{}\n{}", header.name, header.details.description, header.details.tags.join("\n")));
    words.iter().filter(|word| word.find(about.as_bytes()).is_none()).collect()
}

impl Reader<'_> {
    /// It may read every prompt from disk, so call it off the runtime's threads.
    pub fn search(self, request: &Search, texts: &dyn FoldedTexts) -> Result<Found> {
        let size = page_size(request.limit);

        let query = fold(&request.q);
        let words: Vec<Finder> = query.split_whitespace().map(Finder::new).collect();
        limits::check_count("words in a search", words.len(), WORDS)?;

        let prefix = request.prefix.as_str();
        let mut found = Found::default();
        let mut folders = BTreeMap::new();
        let mut tags = BTreeMap::new();
        for line in self.at(request.at)?.lines(Scope::default(), prefix, "") {
            let header = line.header;
            let name: &str = &header.name;
            if header.archived != request.archived
                || request.tag.as_ref().is_some_and(|tag| !header.details.tags.contains(tag))
            {
                continue;
            }
            let draft = line.versions().next_back().is_some_and(|version| version.is_draft(line.reader.at));
            if request.drafts && !draft {
                continue;
            }
            let left = words_left(header, &words);
            let mut in_text = None;
            if !left.is_empty() {
                if line.has_readable_text() {
                    in_text = version_with(&left, line, texts)?;
                }
                if in_text.is_none() {
                    continue;
                }
            }

            found.total += 1;
            found.drafts += usize::from(draft);
            if let Some(slash) = name[prefix.len()..].find('/') {
                *folders.entry(&name[..=prefix.len() + slash]).or_default() += 1;
            }
            header.details.tags.iter().for_each(|tag| *tags.entry(tag.as_str()).or_default() += 1);
            if request.after.as_deref().is_some_and(|after| name <= after) || found.next.is_some() {
                continue;
            }
            if found.prompts.len() == size {
                found.next = found.prompts.last().map(|last| last.summary.name.to_string());
                continue;
            }
            let excerpt = match in_text {
                Some(version) => excerpt(version.number, &*line.content(version)?, left[0]),
                None => None,
            };
            found.prompts.push(FoundPrompt { summary: line.summary(), draft, excerpt });
        }
        Ok(Found { folders: counted(folders), tags: counted(tags), ..found })
    }
}

/// The first version that holds all of `words`: the default label's, another label's, or the newest.
fn version_with<'a>(words: &[&Finder], line: VisibleLine<'a>, texts: &dyn FoldedTexts) -> Result<Option<&'a Version>> {
    let Reader { history, at, .. } = line.reader;
    let served = line.line.served_at(at).map(|(_, version)| version);
    let mut tried = Vec::new();
    for version in
        line.line.labelled(line.default_label(), at).into_iter().chain(served).chain(line.versions().next_back())
    {
        if tried.contains(&version.number) {
            continue;
        }
        tried.push(version.number);
        let text = texts.get_or(&version.id, &|| {
            let content = unless_erased(history.uncached_content(&version.content))?;
            let folded: Vec<String> = content.iter().flat_map(Content::templates).map(|(_, text)| fold(text)).collect();
            Ok(folded.join("\n").into())
        })?;
        if words.iter().all(|word| word.find(text.as_bytes()).is_some()) {
            return Ok(Some(version));
        }
    }
    Ok(None)
}
