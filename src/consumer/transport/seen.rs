//! The newest revision that a caller has seen, so that no node answers it from an older one.

use std::fmt;

use crate::api::Cursor;
use crate::api::freshness::HISTORIES;

/// One place for each history, the last to have moved first. A node heeds only its own, so a restored registry
/// is followed at once, and one list can serve several registries.
#[derive(Clone, Debug, Default)]
pub struct Seen(Vec<Cursor>);

impl Seen {
    /// Reads what `Display` wrote, and leaves out what it cannot.
    pub fn parse(text: &str) -> Self {
        let mut seen = Self::default();
        for place in text.rsplit(',').filter_map(|place| place.trim().parse().ok()) {
            seen.raise(&place);
        }
        seen
    }

    /// True if `place` is news.
    pub fn raise(&mut self, place: &Cursor) -> bool {
        let is_id = |id: &String| id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let covers = |known: &Cursor| known.history == place.history && known.revision >= place.revision;
        if !place.history.as_ref().is_some_and(is_id) || self.0.iter().any(covers) {
            return false;
        }
        self.0.retain(|known| known.history != place.history);
        self.0.truncate(HISTORIES - 1);
        self.0.insert(0, place.clone());
        true
    }
}

/// As the value of `Promptd-Min-Revision`. It is never empty, since only a request that has one gets a cursor.
impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.0.split_first() else { return f.write_str("0") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|place| write!(f, ",{place}"))
    }
}
