//! The copy on disk, for a restart during an outage.
//!
//! The file is a keyed hash and then JSON. The key comes from the token, so a file that is damaged, or that was
//! written by someone without the token, is never served.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::snapshot::{Held, Snapshot};
use super::{Options, lock};
use crate::api::Cursor;
use crate::api::consumers::{ANSWER_BYTES, Tag, Want};

/// Change it with the layout: older files then have other names.
const FORMAT: &str = "promptd consumer cache 1";

pub struct CacheFile {
    folder: PathBuf,
    path: PathBuf,
    key: [u8; 32],
    error: Mutex<Option<String>>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    place: Arc<Cursor>,
    wants: Vec<(Want, Tag)>,
    outcomes: HashMap<Tag, Arc<RawValue>>,
}

impl CacheFile {
    pub fn new(Options { name, url, token, cache, .. }: &Options) -> Option<Self> {
        let folder = cache.clone()?;
        let key = blake3::derive_key(FORMAT, token.trim().as_bytes());
        let file = blake3::keyed_hash(&key, format!("{name}\0{url}").as_bytes()).to_hex();
        Some(Self { path: folder.join(format!("{file:.32}.cache")), folder, key, error: Mutex::default() })
    }

    pub fn error(&self) -> Option<String> {
        lock(&self.error).clone()
    }

    fn note<T>(&self, doing: &str, result: io::Result<T>) -> Option<T> {
        let error = result.as_ref().err().filter(|error| error.kind() != io::ErrorKind::NotFound);
        let error = error.map(|error| format!("cannot {doing} {}: {error}", self.path.display()));
        if std::mem::replace(&mut *lock(&self.error), error.clone()) != error {
            error.inspect(|error| tracing::warn!(%error, "the cache file of promptd's client is of no use"));
        }
        result.ok()
    }

    pub fn read(&self) -> Option<Snapshot> {
        let Saved { place, wants, outcomes } = self.note("read", self.load())?;
        let held: HashMap<_, _> = outcomes.into_iter().map(|(tag, json)| (tag.clone(), Held::new(tag, json))).collect();
        let mut snapshot = Snapshot { place: Some(place), ..Snapshot::default() };
        for (want, tag) in wants {
            snapshot.put(want, held.get(&tag)?.clone(), 0);
        }
        Some(snapshot)
    }

    fn load(&self) -> io::Result<Saved> {
        let mut bytes = Vec::new();
        std::fs::File::open(&self.path)?.take(2 * ANSWER_BYTES as u64).read_to_end(&mut bytes)?;
        let sound =
            bytes.split_first_chunk::<32>().filter(|(hash, json)| blake3::keyed_hash(&self.key, json) == **hash);
        Ok(serde_json::from_slice(sound.ok_or_else(|| io::Error::other("it is damaged"))?.1)?)
    }

    /// A snapshot with no place removes the file. True if the disk now agrees with the snapshot.
    pub fn write(&self, snapshot: &Snapshot) -> bool {
        let Some(place) = snapshot.place.clone() else {
            self.note("remove", std::fs::remove_file(&self.path));
            return self.error().is_none();
        };
        let entries = || snapshot.entries.iter().map(|(want, entry)| (want, &entry.held));
        let wants = entries().map(|(want, held)| (want.clone(), held.tag.clone())).collect();
        let outcomes = entries().map(|(_, held)| (held.tag.clone(), held.json.clone())).collect();
        self.note("write", self.store(&Saved { place, wants, outcomes })).is_some()
    }

    /// Processes of one application share the file, and each replaces it whole.
    fn store(&self, saved: &Saved) -> io::Result<()> {
        let mut folder = std::fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        let json = serde_json::to_vec(saved)?;
        // Only its owner can read a temporary file.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(blake3::keyed_hash(&self.key, &json).as_bytes())?;
        file.write_all(&json)?;
        file.as_file().sync_data()?;
        Ok(file.persist(&self.path).map(drop)?)
    }
}
