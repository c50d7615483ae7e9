//! Free-form data lives beside the log, once, under its digest. Events hold only digests, so text can
//! be erased while the hash chain still verifies.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Content, Error, Manifest, Result};

/// BLAKE3.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Digest(#[serde(with = "serde_bytes")] pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

/// MessagePack with named fields, so that a field can be added without a migration.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("our types have no value that MessagePack lacks")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| Error::corrupt(format!("a stored record cannot be read: {error}")))
}

/// Where the core gets stored data from, without knowing about disks.
pub trait Store {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>>;

    fn content(&self, manifest: &Manifest) -> Result<Arc<Content>> {
        manifest.unpack(&|digest| self.blob(digest)).map(Arc::new)
    }

    fn text(&self, digest: &Digest) -> Result<String> {
        utf8(&self.blob(digest)?)
    }
}

pub(super) fn utf8(bytes: &[u8]) -> Result<String> {
    str::from_utf8(bytes).map(str::to_owned).map_err(|_| Error::corrupt("a stored text is not UTF-8"))
}

/// Blobs in memory: those that travel with a commit.
#[derive(Clone, Debug, Default)]
pub struct Blobs(pub HashMap<Digest, Arc<[u8]>>);

impl Blobs {
    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> Digest {
        let digest = Digest::of(&bytes);
        self.0.entry(digest).or_insert_with(|| bytes.as_ref().into());
        digest
    }

    pub fn extend(&mut self, other: &Blobs) {
        self.0.extend(other.0.iter().map(|(digest, bytes)| (*digest, bytes.clone())));
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(|bytes| bytes.len()).sum()
    }
}

impl Store for Blobs {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        self.0.get(digest).cloned().ok_or_else(|| Error::corrupt(format!("the stored text {digest:.12} is missing")))
    }
}

/// Blobs that are not yet stored, on top of those that are.
pub struct Staged<'a> {
    pub blobs: &'a Blobs,
    pub stored: &'a dyn Store,
}

impl Store for Staged<'_> {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        self.blobs.0.get(digest).map_or_else(|| self.stored.blob(digest), |bytes| Ok(bytes.clone()))
    }

    fn content(&self, manifest: &Manifest) -> Result<Arc<Content>> {
        if manifest.digests().any(|digest| self.blobs.0.contains_key(digest)) {
            return manifest.unpack(&|digest| self.blob(digest)).map(Arc::new);
        }
        self.stored.content(manifest)
    }
}
