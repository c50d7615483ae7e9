//! How a version's content is cut into blobs, so that an edit stores only what changed.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blob::utf8;
use super::{Blobs, Content, Digest, Error, Result, decode, encode, limits};

/// Longer lists of digests are themselves stored in blobs of this many, which edits share.
const GROUP: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Manifest {
    /// The content with its texts emptied.
    pub shape: Digest,
    /// One digest for each text or, if `grouped`, for each blob of such digests.
    pub texts: Box<[Digest]>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub grouped: bool,
}

/// Content that is ready to store.
#[derive(Clone, Debug)]
pub struct Packed {
    pub manifest: Manifest,
    pub blobs: Blobs,
}

/// The order is part of the stored format.
fn texts_of(content: &mut Content) -> impl Iterator<Item = &mut String> {
    let in_messages = content.messages.iter_mut().flat_map(|message| message.content.iter_mut());
    let sections = content.system.iter_mut().chain(in_messages).filter_map(|section| section.content.as_mut());
    sections.chain(&mut content.body).chain(&mut content.state)
}

impl Packed {
    /// Fails if the content is over the size limit.
    pub fn new(content: &Content) -> Result<Self> {
        let mut shape = content.clone();
        let texts: Vec<String> = texts_of(&mut shape).map(std::mem::take).collect();
        let shape = encode(&shape);
        let bytes = shape.len() + texts.iter().map(String::len).sum::<usize>();
        limits::check_size("the content", bytes, limits::CONTENT_BYTES)?;

        let mut blobs = Blobs::default();
        let mut texts: Box<[Digest]> = texts.iter().map(|text| blobs.put(text)).collect();
        let grouped = texts.len() > GROUP;
        if grouped {
            texts = texts.chunks(GROUP).map(|group| blobs.put(encode(&group))).collect();
        }
        Ok(Self { manifest: Manifest { shape: blobs.put(shape), texts, grouped }, blobs })
    }

    pub fn id(&self) -> Digest {
        self.manifest.id()
    }
}

impl Manifest {
    /// Equal exactly when the content is, the order of keys included.
    pub fn id(&self) -> Digest {
        let mut hasher = blake3::Hasher::new();
        for digest in self.digests() {
            hasher.update(&digest.0);
        }
        Digest(hasher.finalize().into())
    }

    /// The blobs that the manifest names directly.
    pub fn digests(&self) -> impl Iterator<Item = &Digest> {
        [&self.shape].into_iter().chain(&self.texts)
    }

    pub fn unpack(&self, blob: &dyn Fn(&Digest) -> Result<Arc<[u8]>>) -> Result<Content> {
        let mut digests = Vec::new();
        for digest in &self.texts {
            if self.grouped { digests.extend(decode::<Vec<Digest>>(&blob(digest)?)?) } else { digests.push(*digest) }
        }
        let mut content: Content = decode(&blob(&self.shape)?)?;
        let mut digests = digests.iter();
        for text in texts_of(&mut content) {
            let digest = digests.next().ok_or_else(|| Error::corrupt("a stored version lacks one of its texts"))?;
            *text = utf8(&blob(digest)?)?;
        }
        Ok(content)
    }
}
