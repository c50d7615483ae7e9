//! Looking at one file, so that a save costs the same in a folder of any size.

use std::path::Path;

use super::Source;
use crate::server::watch::folder::Stamp;

impl Source {
    /// Notes whether the file at `location` has changed. False if it takes a look at the whole folder to tell: the
    /// file is new, gone or a link.
    pub fn check_one_file(&mut self, location: &Path) -> bool {
        let is_root = location == self.root;
        let below = if is_root { location.file_name().map(Path::new) } else { location.strip_prefix(&self.root).ok() };
        let Some(below) = below else { return !self.root.starts_with(location) };
        let stamp = Stamp::of(location).filter(|_| location.symlink_metadata().is_ok_and(|it| it.is_file()));
        let Some((file, stamp)) = below.to_str().and_then(|path| self.files.get_mut(path)).zip(stamp) else {
            return false;
        };
        if std::mem::replace(&mut file.entry.stamp, stamp) != stamp {
            file.unsettle();
            let refers = |file: &&mut super::Tracked| file.neighbours.iter().any(|(part, _)| part == location);
            self.files.values_mut().filter(refers).for_each(super::Tracked::unsettle);
        }
        true
    }
}
