//! A value with its whole past, so that a read at any revision is a lookup.

/// Stands for the newest revision in a lookup.
pub const NOW: u64 = u64::MAX;

#[derive(Clone, Debug, PartialEq)]
pub struct Timeline<T: Clone> {
    /// Apart from `past`, so that the usual read follows no pointer.
    newest: (u64, T),
    past: imbl::Vector<(u64, T)>,
}

impl<T: Clone> Timeline<T> {
    pub fn new(revision: u64, value: T) -> Self {
        Self { newest: (revision, value), past: imbl::Vector::new() }
    }

    /// Revisions never decrease.
    pub fn set(&mut self, revision: u64, value: T) {
        let old = std::mem::replace(&mut self.newest, (revision, value));
        if old.0 < revision {
            self.past.push_back(old);
        }
    }

    /// The value at `revision` and the revision that set it; `None` before the first.
    pub fn entry(&self, revision: u64) -> Option<&(u64, T)> {
        if self.newest.0 <= revision {
            return Some(&self.newest);
        }
        let after =
            self.past.binary_search_by_key(&revision, |(set, _)| *set).map_or_else(|index| index, |index| index + 1);
        self.past.get(after.checked_sub(1)?)
    }

    pub fn at(&self, revision: u64) -> Option<&T> {
        self.entry(revision).map(|(_, value)| value)
    }

    pub fn now(&self) -> &T {
        &self.newest.1
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &(u64, T)> {
        [&self.newest].into_iter().chain(self.past.iter().rev())
    }
}
