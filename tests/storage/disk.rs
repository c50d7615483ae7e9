//! A disk under redb that fails on cue, and knows what a power cut would leave of each file.

use std::collections::HashMap;
use std::ops::Bound;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

/// What a disk writes whole or not at all.
const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// One write stops part of the way.
    Write,
    /// One sync fails, and leaves open what it has made durable.
    Sync,
    /// Writes and growth fail until the disk is mended.
    Full,
    /// Everything fails from now on.
    PowerCut,
}

#[derive(Debug)]
enum Change {
    Sector(usize, Vec<u8>),
    Length(usize),
}

#[derive(Debug, Default)]
struct Image {
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

impl Image {
    fn settle(&mut self, mut is_kept: impl FnMut() -> bool) {
        for change in self.unsynced.drain(..).filter(|_| is_kept()) {
            match change {
                Change::Length(length) => self.durable.resize(length, 0),
                Change::Sector(at, bytes) => {
                    if let Some(place) = self.durable.get_mut(at..at + bytes.len()) {
                        place.copy_from_slice(&bytes);
                    }
                }
            }
        }
    }
}

#[derive(Debug, Default)]
struct Inner {
    /// With the number of operations that succeed first.
    planned: Option<(Fault, u32)>,
    struck: usize,
    /// By inode, which follows a file through a rename.
    images: HashMap<u64, Image>,
}

impl Inner {
    /// Whether this operation, which the faults in `prone_to` can hit, fails.
    fn fails(&mut self, prone_to: &[Fault]) -> bool {
        let Some((fault, countdown)) = self.planned.as_mut().filter(|(fault, _)| prone_to.contains(fault)) else {
            return false;
        };
        if *countdown > 0 {
            *countdown -= 1;
            return false;
        }
        if matches!(fault, Fault::Write | Fault::Sync) {
            self.planned = None;
        }
        self.struck += 1;
        true
    }
}

#[derive(Clone, Debug)]
pub struct Disk {
    log: PathBuf,
    inner: Arc<Mutex<Inner>>,
}

impl Disk {
    pub fn new(log: &Path) -> Self {
        Self { log: log.into(), inner: Arc::default() }
    }

    /// `file` is the log or, while that exists, the copy that is to replace it.
    pub fn mount(&self, file: FileBackend) -> impl StorageBackend + use<> {
        let stored = fs::metadata(self.log.with_added_extension("new")).or_else(|_| fs::metadata(&self.log)).unwrap();
        if stored.len() == 0 {
            self.inner.lock().images.insert(stored.ino(), Image::default());
        }
        Mounted { file, inode: stored.ino(), inner: self.inner.clone() }
    }

    pub fn plan(&self, fault: Option<(Fault, u32)>) {
        self.inner.lock().planned = fault;
    }

    /// How many operations have failed.
    pub fn struck(&self) -> usize {
        self.inner.lock().struck
    }

    /// Leaves the closed log with what was synced, and each other sector with this chance.
    pub fn lose_power(&self, chance: f64, random: &mut fastrand::Rng) {
        let mut inner = self.inner.lock();
        inner.planned = None;
        let image = inner.images.get_mut(&fs::metadata(&self.log).unwrap().ino()).unwrap();
        image.settle(|| random.f64() < chance);
        fs::write(&self.log, &image.durable).unwrap();
    }
}

#[derive(Debug)]
struct Mounted {
    file: FileBackend,
    inode: u64,
    inner: Arc<Mutex<Inner>>,
}

type Outcome<T = ()> = Result<T, BackendError>;

fn outcome(fails: bool) -> Outcome {
    if fails { Err(BackendError::Io(io::Error::other("an injected fault"))) } else { Ok(()) }
}

impl StorageBackend for Mounted {
    fn len(&self) -> Outcome<u64> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Outcome {
        self.file.read(offset, out)
    }

    fn set_len(&self, length: u64) -> Outcome {
        let mut inner = self.inner.lock();
        outcome(inner.fails(&[Fault::Full, Fault::PowerCut]))?;
        inner.images.get_mut(&self.inode).unwrap().unsynced.push(Change::Length(length as usize));
        self.file.set_len(length)
    }

    fn sync_data(&self) -> Outcome {
        let mut inner = self.inner.lock();
        outcome(inner.fails(&[Fault::Sync, Fault::PowerCut]))?;
        inner.images.get_mut(&self.inode).unwrap().settle(|| true);
        Ok(())
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Outcome {
        let mut inner = self.inner.lock();
        let fails = inner.fails(&[Fault::Write, Fault::Full, Fault::PowerCut]);
        let written = if fails { &bytes[..bytes.len() / 2 / SECTOR * SECTOR] } else { bytes };
        let sectors = (offset as usize..).step_by(SECTOR).zip(written.chunks(SECTOR));
        let unsynced = &mut inner.images.get_mut(&self.inode).unwrap().unsynced;
        unsynced.extend(sectors.map(|(at, sector)| Change::Sector(at, sector.into())));
        self.file.write(offset, written).and(outcome(fails))
    }

    fn close(&self) -> Outcome {
        self.file.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.file.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.file.try_lock_shared_range(start, end)
    }

    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome {
        self.file.lock_range(start, end)
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome {
        self.file.lock_shared_range(start, end)
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome {
        self.file.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Outcome<bool> {
        self.file.query_lock_range(start, end)
    }
}
