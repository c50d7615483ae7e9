//! Where blobs lie: in packs, in the order of their arrival, with an index by digest that is written in bulk.
//!
//! A table keyed by digest would cost each save a page or two at random places in the file, which is most of a sync.
//! Here a batch adds a row or a few at the end. The newest packs are not yet in the index: whoever opens the log
//! reads them to learn what they hold. So the index follows from the packs, and a blob is durable without it.

use std::collections::HashMap;
use std::sync::Arc;

use redb::{ReadOnlyTable, ReadTransaction, ReadableTable, Table, TableDefinition, WriteTransaction};

use crate::model::{Blobs, Digest};

/// By number, from 0. A pack is a run of entries: a digest, a length in four bytes, and that many bytes.
const PACKS: TableDefinition<u64, &[u8]> = TableDefinition::new("packs");
/// The pack of each blob.
const INDEX: TableDefinition<&[u8; 32], u64> = TableDefinition::new("pack_index");
/// How many packs the index covers.
const INDEXED: TableDefinition<(), u64> = TableDefinition::new("packs_indexed");

/// Just under a size that redb allocates. A larger blob has a pack to itself.
const PACK_BYTES: usize = (32 << 10) - 64;
/// What may be outside the index, and so is read at each start.
const RECENT_BLOBS: usize = 4096;
const RECENT_BYTES: usize = 16 << 20;
/// While a whole file is built, longer sorted runs visit each page of the index less often.
const BUILDING_BLOBS: usize = 1 << 18;

type Result<T> = std::result::Result<T, redb::Error>;

/// The blobs of a pack. Damage to a length ends it early.
fn entries(mut pack: &[u8]) -> impl Iterator<Item = (Digest, &[u8])> {
    std::iter::from_fn(move || {
        let (digest, rest) = pack.split_first_chunk()?;
        let (length, rest) = rest.split_first_chunk()?;
        let bytes;
        (bytes, pack) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some((Digest(*digest), bytes))
    })
}

fn add_entry(pack: &mut Vec<u8>, digest: Digest, bytes: &[u8]) {
    let length = u32::try_from(bytes.len()).expect("a request is far smaller");
    [&digest.0[..], &length.to_be_bytes(), bytes].into_iter().for_each(|part| pack.extend_from_slice(part));
}

/// The blobs that the index lacks, each with its pack.
#[derive(Default)]
pub(super) struct Recent {
    places: HashMap<Digest, u64>,
    bytes: usize,
}

impl Recent {
    pub fn place(&self, digest: &Digest) -> Option<u64> {
        self.places.get(digest).copied()
    }

    fn add(&mut self, digest: Digest, bytes: &[u8], pack: u64) {
        self.places.insert(digest, pack);
        self.bytes += bytes.len();
    }

    /// Takes in what `Packer::append` gave, once that is committed.
    pub fn update(&mut self, added: Option<Recent>) {
        let Some(added) = added else { return *self = Self::default() };
        self.places.extend(added.places);
        self.bytes += added.bytes;
    }
}

/// The tables, in a transaction of either kind.
pub(super) struct Packs<P, I> {
    packs: P,
    index: I,
}

pub(super) type ReadPacks = Packs<ReadOnlyTable<u64, &'static [u8]>, ReadOnlyTable<&'static [u8; 32], u64>>;
type WritePacks<'t> = Packs<Table<'t, u64, &'static [u8]>, Table<'t, &'static [u8; 32], u64>>;

impl<P: ReadableTable<u64, &'static [u8]>, I: ReadableTable<&'static [u8; 32], u64>> Packs<P, I> {
    pub fn count(&self) -> Result<u64> {
        Ok(self.packs.last()?.map_or(0, |(number, _)| number.value() + 1))
    }

    /// `recent` is the blob's place in a `Recent` that is no newer than this transaction.
    fn place(&self, digest: &Digest, recent: Option<u64>) -> Result<Option<u64>> {
        Ok(if recent.is_some() { recent } else { self.index.get(&digest.0)?.map(|pack| pack.value()) })
    }

    fn read<T>(&self, digest: &Digest, pack: u64, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        let Some(pack) = self.packs.get(pack)? else { return Ok(None) };
        Ok(entries(pack.value()).find(|(held, _)| held == digest).map(|(_, bytes)| read(bytes)))
    }

    /// The bytes as they are stored, and so unchecked.
    pub fn find(&self, digest: &Digest, recent: Option<u64>) -> Result<Option<Arc<[u8]>>> {
        self.place(digest, recent)?.map_or(Ok(None), |pack| self.read(digest, pack, |bytes| bytes.into()))
    }
}

impl ReadPacks {
    pub fn open(reading: &ReadTransaction) -> Result<Self> {
        Ok(Self { packs: reading.open_table(PACKS)?, index: reading.open_table(INDEX)? })
    }

    pub fn recent(&self, reading: &ReadTransaction) -> Result<Recent> {
        let mut recent = Recent::default();
        for row in self.packs.range(indexed(reading)?..)? {
            let (number, pack) = row?;
            entries(pack.value()).for_each(|(digest, bytes)| recent.add(digest, bytes, number.value()));
        }
        Ok(recent)
    }

    /// Every blob with its pack, oldest first.
    pub fn each(
        &self,
        mut visit: impl FnMut(u64, Digest, &[u8]) -> crate::model::Result<()>,
    ) -> crate::model::Result<()> {
        super::snapshot::rows(&self.packs, |number, pack| {
            entries(pack).try_for_each(|(digest, bytes)| visit(number, digest, bytes))
        })
    }

    /// Whether the index has the entries that its packs call for. Their sums take no lookup and no memory.
    pub fn is_index_sound(&self, reading: &ReadTransaction) -> Result<bool> {
        let hasher = foldhash::quality::RandomState::default();
        let hash = |digest: &[u8; 32], pack: u64| std::hash::BuildHasher::hash_one(&hasher, (digest, pack));
        let mut sum = 0_u64;
        for row in self.packs.range(..indexed(reading)?)? {
            let (number, pack) = row?;
            sum = entries(pack.value()).fold(sum, |sum, (digest, _)| sum.wrapping_add(hash(&digest.0, number.value())));
        }
        for row in self.index.iter()? {
            let (digest, pack) = row?;
            sum = sum.wrapping_sub(hash(digest.value(), pack.value()));
        }
        Ok(sum == 0)
    }
}

fn indexed(reading: &ReadTransaction) -> Result<u64> {
    Ok(reading.open_table(INDEXED)?.get(())?.map_or(0, |count| count.value()))
}

/// Adds blobs in one transaction.
pub(super) struct Packer<'t> {
    writing: &'t WriteTransaction,
    tables: WritePacks<'t>,
    /// The pack that is being filled, and its number.
    open: Vec<u8>,
    number: u64,
    added: Recent,
}

impl<'t> Packer<'t> {
    pub fn new(writing: &'t WriteTransaction) -> Result<Self> {
        let tables = Packs { packs: writing.open_table(PACKS)?, index: writing.open_table(INDEX)? };
        let number = tables.count()?;
        Ok(Self { writing, tables, open: Vec::new(), number, added: Recent::default() })
    }

    /// Stores those of `blobs` that are new. Gives them, or `None` if the index now has them and all of `recent`.
    pub fn append(mut self, blobs: &Blobs, recent: &Recent) -> Result<Option<Recent>> {
        self.open.reserve(PACK_BYTES);
        for (digest, bytes) in &blobs.0 {
            let place = self.tables.place(digest, recent.place(digest))?;
            let is_same = |pack| self.tables.read(digest, pack, |stored| stored == &**bytes);
            match place.zip(place.map(is_same).transpose()?.flatten()) {
                Some((_, true)) => {}
                Some((pack, false)) => self.mend(pack, digest, bytes)?,
                None => self.add(*digest, bytes)?,
            }
        }
        self.close()?;
        let count = recent.places.len() + self.added.places.len();
        let bytes = recent.bytes + self.added.bytes;
        if count < RECENT_BLOBS && bytes < RECENT_BYTES {
            return Ok(Some(self.added));
        }
        for (digest, pack) in &recent.places {
            self.added.places.entry(*digest).or_insert(*pack);
        }
        self.index().map(|()| None)
    }

    /// For a file that is being built, which gets each blob once. `index` must follow the last.
    pub fn put(&mut self, digest: Digest, bytes: &[u8]) -> Result<()> {
        self.add(digest, bytes)?;
        if self.added.places.len() < BUILDING_BLOBS { Ok(()) } else { self.index() }
    }

    pub fn index(&mut self) -> Result<()> {
        self.close()?;
        let mut places = Vec::from_iter(std::mem::take(&mut self.added).places);
        places.sort_unstable();
        for (digest, pack) in places {
            self.tables.index.insert(&digest.0, pack)?;
        }
        self.writing.open_table(INDEXED)?.insert((), self.number)?;
        Ok(())
    }

    fn add(&mut self, digest: Digest, bytes: &[u8]) -> Result<()> {
        if self.open.len() + size_of::<(Digest, u32)>() + bytes.len() > PACK_BYTES {
            self.close()?;
        }
        add_entry(&mut self.open, digest, bytes);
        self.added.add(digest, bytes, self.number);
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        if !self.open.is_empty() {
            self.tables.packs.insert(self.number, &*self.open)?;
            self.open.clear();
            self.number += 1;
        }
        Ok(())
    }

    /// A save of the same text replaces a damaged copy.
    fn mend(&mut self, number: u64, digest: &Digest, bytes: &[u8]) -> Result<()> {
        let mut mended = Vec::new();
        for (held, stored) in self.tables.packs.get(number)?.iter().flat_map(|pack| entries(pack.value())) {
            add_entry(&mut mended, held, if held == *digest { bytes } else { stored });
        }
        self.tables.packs.insert(number, &*mended)?;
        Ok(())
    }
}
