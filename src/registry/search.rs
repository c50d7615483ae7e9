//! Search in names and text. It scans lower-case copies of the versions, which a bounded cache keeps by content.

use std::collections::BTreeMap;
use std::sync::Arc;

use memchr::memmem::Finder;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::reads::{line_at, summary};
use super::{Call, Registry};
use crate::api::console::{Counted, Excerpt, Found, FoundPrompt, Search};
use crate::api::page_size;
use crate::model::{Content, Permission, Place, Result, Scope, Store, limits, unless_erased};
use crate::state::{Header, Line, Version};

const WORDS: usize = 16;
/// Characters of an excerpt before the match, and in all.
const LEAD: usize = 40;
const EXCERPT: usize = 160;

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

impl Registry {
    /// It may read every prompt from disk, so call it off the runtime's threads.
    pub fn search(&self, call: &Call, request: &Search) -> Result<Found> {
        let at = self.revision_at(call, request.at)?;
        let size = page_size(request.limit);
        let base = Scope::default();
        let query = fold(&request.q);
        let words: Vec<Finder> = query.split_whitespace().map(Finder::new).collect();
        limits::check_count("words in a search", words.len(), WORDS)?;

        let caller = &call.caller;
        let prefix = request.prefix.as_str();
        let mut found = Found::default();
        let mut folders = BTreeMap::new();
        let mut tags = BTreeMap::new();
        for (prompt, header) in call.state.prompts_from(prefix, at).take_while(|(_, it)| it.name.starts_with(prefix)) {
            let name: &str = &header.name;
            let is_wanted = header.archived == request.archived
                && request.tag.as_ref().is_none_or(|tag| header.details.tags.contains(tag))
                && caller.may_see(name, &base);
            let Some(line) = line_at(prompt, &base, at).filter(|_| is_wanted) else { continue };
            let edits = caller.may(Permission::Update, name, &base);
            let newest = (1..=line.newest(at).map_or(0, |version| version.number))
                .rev()
                .filter_map(|number| line.version_at(number, at))
                .find(|version| edits || version.released.is_some());
            let draft = newest.is_some_and(|version| version.released.is_none_or(|released| released > at));
            if request.drafts && !draft {
                continue;
            }
            let left = words_left(header, &words);
            let mut in_text = None;
            if !left.is_empty() {
                if edits || caller.may(Permission::Read, name, &base) {
                    in_text = self.version_with(&left, header, line, newest, at)?;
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
                Some(version) => excerpt(version.number, &*self.stored.content(&version.content)?, left[0]),
                None => None,
            };
            found.prompts.push(FoundPrompt { summary: summary(caller, prompt, header, line, at), draft, excerpt });
        }
        Ok(Found { folders: counted(folders), tags: counted(tags), ..found })
    }

    /// The first version that holds all of `words`: the default label's, another label's, or the newest.
    fn version_with<'a>(
        &self,
        words: &[&Finder],
        header: &Header,
        line: &'a Line,
        newest: Option<&'a Version>,
        at: u64,
    ) -> Result<Option<&'a Version>> {
        let served = line.served_at(at).map(|(_, version)| version);
        let mut tried = Vec::new();
        for version in line.labelled(&header.default_label, at).into_iter().chain(served).chain(newest) {
            if !tried.contains(&version.number) {
                tried.push(version.number);
                let text = self.folded(version)?;
                if words.iter().all(|word| word.find(text.as_bytes()).is_some()) {
                    return Ok(Some(version));
                }
            }
        }
        Ok(None)
    }

    fn folded(&self, version: &Version) -> Result<Arc<str>> {
        self.caches.folded.get_or(&version.id, || {
            // Past the cache of contents, which a scan would only flush.
            let content = unless_erased(version.content.unpack(&|digest| self.stored.blob(digest)))?;
            let texts: Vec<String> = content.iter().flat_map(Content::templates).map(|(_, text)| fold(text)).collect();
            let text: Arc<str> = texts.join("\n").into();
            Ok((text.clone(), text.len()))
        })
    }
}
