//! One message of the stream. Every name here is stored, so it may gain fields but never change.
//!
//! An entry is what one node publishes in one turn. It takes one frame or, if it is large, several in a row. A reader
//! drops an entry whose frames stop short, so an entry lands whole or not at all.

use serde::{Deserialize, Serialize};

use crate::model::{Digest, Error, Result, decode};

pub const FRAME_FORMAT: u32 = 1;

/// What an entry's bytes are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Commits with their text, and the answers that are kept for retries. There may be none.
    Batch,
    /// The keys of the stored answers that are erased, and a batch that is applied by rewriting the log.
    Erasure,
    /// A backup of the whole log, up to this revision.
    Snapshot(u64),
    /// Random bytes.
    Padding,
}

/// The log as the stream has it up to some frame. Each frame holds one, so the last frame tells all about the stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tip {
    /// It binds nobody while the revision is 0.
    pub history: String,
    pub revision: u64,
    pub head: Digest,
    /// The sequence from which an empty node can build the log. No message before it is needed.
    pub base: u64,
    /// The messages from `base` on still hold text that has been erased.
    pub holds_erased: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frame {
    /// The format, under a name that no stranger's message has.
    pub promptd: u32,
    /// The one place in the stream where it counts.
    pub sequence: u64,
    /// Random, and the same in all frames of an entry. A node knows its own entry by it.
    pub entry: u64,
    /// From 0.
    pub part: u64,
    pub is_last: bool,
    pub kind: Kind,
    /// After the entry in its last frame, and before it in the others.
    pub tip: Tip,
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Frame {
    /// `None` for a message that every node passes over: a stranger's, or one that was stored out of its place.
    pub fn read(sequence: u64, payload: &[u8]) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Marked {
            promptd: u32,
        }
        match decode::<Self>(payload) {
            Ok(frame) if frame.promptd == FRAME_FORMAT => Ok(Some(frame).filter(|frame| frame.sequence == sequence)),
            _ => decode::<Marked>(payload).ok().filter(|_| is_map(payload)).map_or(Ok(None), |Marked { promptd }| {
                let message = format!("message {sequence} of the stream, of format {promptd}, cannot be read");
                Err(Error::corrupt(message).hint("a newer promptd wrote this; upgrade to read it"))
            }),
        }
    }
}

/// MessagePack would also take a list for a struct.
fn is_map(payload: &[u8]) -> bool {
    matches!(payload.first(), Some(0x80..=0x8f | 0xde | 0xdf))
}
