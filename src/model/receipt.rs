//! Receipts: a render's inputs to selection, in a few characters.
//!
//! A revision fixes every label, layer, include and project, so naming it names all that was used. Prompts and
//! scopes are given by id: a receipt holds no name, no user and no value, and nothing is stored for it.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::name::written_as_text;
use super::{BUCKETS, Code, Context, Digest, Error, Label, PromptId, Result, ScopeId, Selector};

/// Names the layout, and keeps a receipt from starting like a flag.
const PREFIX: &str = "r1";
const SEAL_BYTES: usize = 6;
const LONGEST: usize = 200;

/// What a receipt says. It is written as a MessagePack array, so the order of fields is fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    pub revision: u64,
    pub prompt: PromptId,
    /// Null if it was asked for by number.
    pub label: Option<Label>,
    pub version: u32,
    pub workflow: bool,
    /// Only if a split had a say.
    pub bucket: Option<u8>,
    /// The narrowest project, agent or tool scope that applied, and the user's.
    pub scopes: Vec<ScopeId>,
}

impl Trace {
    pub fn selector(&self) -> Selector {
        self.label.clone().map_or(Selector::Version(self.version), Selector::Label)
    }

    pub fn context(&self) -> Context {
        if self.workflow { Context::Workflow } else { Context::Chat }
    }

    /// `head` is the hash of the commit at this revision. The seal shows a receipt that was mistyped, or is from
    /// a history that has parted from this one. It is no signature: a receipt grants nothing.
    pub fn seal(self, head: &Digest) -> Receipt {
        let mut bytes = Vec::with_capacity(64);
        bytes.extend(head.0);
        rmp_serde::encode::write(&mut bytes, &self).expect("a vector takes any bytes");
        let seal = Digest::of(&bytes).0.first_chunk().copied().expect("a digest has 32 bytes");
        Receipt { trace: self, seal }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    pub trace: Trace,
    seal: [u8; SEAL_BYTES],
}
written_as_text!(Receipt, "Names all that a render used. It holds no values, and grants no access.");

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::with_capacity(32);
        bytes.extend(self.seal);
        rmp_serde::encode::write(&mut bytes, &self.trace).map_err(|_| fmt::Error)?;
        write!(f, "{PREFIX}{}", base64::display::Base64Display::new(&bytes, &URL_SAFE_NO_PAD))
    }
}

impl FromStr for Receipt {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let bytes =
                URL_SAFE_NO_PAD.decode(text.trim().strip_prefix(PREFIX).filter(|rest| rest.len() <= LONGEST)?).ok()?;
            let (seal, trace) = bytes.split_first_chunk()?;
            let trace: Trace = rmp_serde::from_slice(trace).ok()?;
            trace.bucket.is_none_or(|bucket| bucket < BUCKETS).then_some(Self { trace, seal: *seal })
        };
        read().ok_or_else(|| Error::new(Code::InvalidReceipt, "this is not a receipt, or not all of one"))
    }
}
