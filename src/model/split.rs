//! Canaries: one label shared among versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Code, Digest, Error, Result};

/// One for each percent.
pub const BUCKETS: u8 = 100;

/// The same for every prompt, so that prompts that are tried together reach the same keys.
pub fn bucket_of(key: &str) -> u8 {
    let start = Digest::of(key).0.first_chunk().copied().expect("a digest has 32 bytes");
    (u64::from_le_bytes(start) % u64::from(BUCKETS)) as u8
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    pub version: u32,
    /// A whole number. The shares of a label add up to 100.
    pub percent: u8,
}

/// The version of each bucket. It is stored, not worked out from the shares: only then can any change of shares
/// leave each version the keys that it had.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Split(Arc<[u32]>);

impl Split {
    /// Moves as few buckets as it can from where `before` has them.
    pub fn new(shares: &[Share], before: impl Fn(u8) -> Option<u32>) -> Result<Self> {
        let mut room: BTreeMap<u32, u8> = shares.iter().map(|share| (share.version, share.percent)).collect();
        let total: usize = shares.iter().map(|share| usize::from(share.percent)).sum();
        if total != usize::from(BUCKETS) || room.len() != shares.len() {
            let message = format!("the shares must name each version once and add up to 100; they add up to {total}");
            return Err(Error::new(Code::InvalidSplit, message).in_field("split"));
        }
        let mut keep = |version: &u32| {
            room.get_mut(version).and_then(|left| left.checked_sub(1).map(|less| *left = less)).is_some()
        };
        let kept: Vec<Option<u32>> = (0..BUCKETS).map(|bucket| before(bucket).filter(&mut keep)).collect();
        let mut waiting = room.into_iter().flat_map(|(version, left)| std::iter::repeat_n(version, left.into()));
        Ok(Self(kept.into_iter().filter_map(|version| version.or_else(|| waiting.next())).collect()))
    }

    pub fn version(&self, bucket: u8) -> u32 {
        self.0[usize::from(bucket)]
    }

    /// In order of version.
    pub fn shares(&self) -> Vec<Share> {
        let mut counts = BTreeMap::new();
        self.0.iter().for_each(|version| *counts.entry(*version).or_insert(0) += 1);
        counts.into_iter().map(|(version, percent)| Share { version, percent }).collect()
    }

    /// What a read with no key gets: the largest share or, of equal ones, the oldest version.
    pub fn largest(&self) -> u32 {
        self.shares().iter().rev().max_by_key(|share| share.percent).expect("a split has a share").version
    }
}
