//! A backup is the log's rows in one stream, and so does not depend on redb's format. See `docs/storage.md`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use super::folder::{failed, sync_folder_of};
use super::rewrite::{Unfinished, build, unfinished_path};
use super::{Folder, Log, Progress, Record, Verified, directly, new_history, random};
use crate::model::{Code, Digest, Error, Result};

const MAGIC: &[u8] = b"promptd backup 1\n";
const BUFFER_BYTES: usize = 1 << 20;

/// Hashes all that is written, for the checksum that ends a backup.
struct Summed<W>(W, blake3::Hasher);

impl<W: Write> Write for Summed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A letter for the kind, the length of the rest, the key and the value.
fn write_record(out: &mut impl Write, record: Record) -> io::Result<()> {
    let mut write = |kind: u8, key: &[u8], value: &[u8]| {
        let length = u32::try_from(key.len() + value.len()).map_err(io::Error::other)?;
        [&[kind][..], &length.to_be_bytes(), key, value].into_iter().try_for_each(|part| out.write_all(part))
    };
    match record {
        Record::Blob(digest, bytes) => write(b'b', &digest.0, bytes),
        Record::Erased(digest, revision) => write(b'e', &digest.0, &revision.to_be_bytes()),
        Record::Commit(revision, bytes) => write(b'c', &revision.to_be_bytes(), bytes),
        Record::Reply(key, bytes) => write(b'r', &key.0, bytes),
    }
}

fn read_record<'a>(input: &mut impl Read, buffer: &'a mut Vec<u8>) -> io::Result<Option<Record<'a>>> {
    let mut header = [0; 5];
    input.read_exact(&mut header)?;
    let [kind, length @ ..] = header;
    buffer.clear();
    input.take(u32::from_be_bytes(length).into()).read_to_end(buffer)?;
    Ok(match (kind, buffer.split_first_chunk(), buffer.split_first_chunk()) {
        (b'b', Some((digest, bytes)), _) => Some(Record::Blob(Digest(*digest), bytes)),
        (b'e', Some((digest, bytes)), _) => {
            bytes.try_into().ok().map(|revision| Record::Erased(Digest(*digest), u64::from_be_bytes(revision)))
        }
        (b'c', _, Some((revision, bytes))) => Some(Record::Commit(u64::from_be_bytes(*revision), bytes)),
        (b'r', Some((key, bytes)), _) => Some(Record::Reply(Digest(*key), bytes)),
        _ => None,
    })
}

impl Log {
    /// Checks the log as it copies it. The file gets its name only once it is whole and synced.
    pub fn backup(&self, path: &Path, progress: Progress) -> Result<Verified> {
        let mut file = BackupFile::create(path)?;
        let verified = self.write_backup(&mut file.file, progress, &failed(path))?;
        file.finish().map(|()| verified)
    }

    /// Checks the log as it writes it. What is written before an error has no checksum, so it cannot be restored.
    pub fn write_backup(
        &self,
        out: impl Write,
        progress: Progress,
        failed: &dyn Fn(io::Error) -> Error,
    ) -> Result<Verified> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, Summed(out, blake3::Hasher::new()));
        out.write_all(MAGIC).map_err(failed)?;
        let verified = self.verify_each(None, progress, |it| write_record(&mut out, it).map_err(failed))?;
        let Summed(mut out, sum) = out.into_inner().map_err(|error| failed(error.into()))?;
        out.write_all(sum.finalize().as_bytes()).map_err(failed).map(|()| verified)
    }
}

/// A backup that is being written. It has another name until it is finished, and is removed if it never is.
pub struct BackupFile<'a> {
    path: &'a Path,
    unfinished: Unfinished,
    file: File,
}

impl<'a> BackupFile<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        check_replaceable(path)?;
        let unfinished = path.with_added_extension(format!("{}.partial", hex::encode(random::<4>())));
        let (unfinished, file) = Unfinished::create(unfinished)?;
        Ok(Self { path, unfinished, file })
    }

    /// For a backup that comes from a daemon.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(failed(self.path))
    }

    /// As `finish`, unless the checksum shows that it is not whole. A proxy can end a cut answer as if it were.
    pub fn check_and_finish(self) -> Result<()> {
        open_backup(&self.unfinished.0).and_then(|_| self.finish())
    }

    fn finish(self) -> Result<()> {
        let synced = self.file.sync_all().and_then(|()| fs::rename(&self.unfinished.0, self.path));
        synced.and_then(|()| sync_folder_of(self.path)).map_err(failed(self.path))
    }
}

fn starts_as_backup(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64).read_to_end(&mut start).map(|_| start == MAGIC)
}

/// A slip in the name must not cost the log itself, or any other file.
fn check_replaceable(path: &Path) -> Result<()> {
    let Ok(existing) = fs::symlink_metadata(path) else { return Ok(()) };
    let is_backup = || File::open(path).and_then(|file| starts_as_backup(&file)).map_err(failed(path));
    if existing.is_file() && (existing.len() == 0 || is_backup()?) {
        return Ok(());
    }
    Err(Error::new(Code::FileExists, "this exists and is not a backup, so it is not replaced").in_file(path.display()))
}

/// The rows of a backup whose checksum is right.
pub(super) fn open_backup(path: &Path) -> Result<io::Take<File>> {
    let open = || -> io::Result<_> {
        let mut file = File::open(path)?;
        if !starts_as_backup(&file)? {
            return Ok(Err("this is not a backup that this promptd can read"));
        }
        let rows = file.metadata()?.len().saturating_sub((MAGIC.len() + blake3::OUT_LEN) as u64);
        let mut sum = blake3::Hasher::new();
        let mut stored = Vec::new();
        sum.update(MAGIC).update_reader((&file).take(rows))?;
        file.read_to_end(&mut stored)?;
        file.seek(io::SeekFrom::Start(MAGIC.len() as u64))?;
        Ok(if sum.finalize() == *stored { Ok(file.take(rows)) } else { Err("this backup is damaged or cut short") })
    };
    open().map_err(failed(path))?.map_err(|cause| Error::new(Code::InvalidBackup, cause).in_file(path.display()))
}

pub(super) fn read_rows(
    backup: &Path,
    rows: io::Take<File>,
    progress: Progress,
    put: &mut dyn FnMut(Record) -> Result<()>,
) -> Result<()> {
    let total = rows.limit();
    let mut input = BufReader::with_capacity(BUFFER_BYTES, rows);
    let mut buffer = Vec::new();
    while !input.fill_buf().map_err(failed(backup))?.is_empty() {
        let record = read_record(&mut input, &mut buffer).map_err(failed(backup))?;
        put(record.ok_or_else(|| Error::corrupt("this backup holds an unknown record").in_file(backup.display()))?)?;
        progress(total - input.get_ref().limit(), total);
    }
    Ok(())
}

/// A new disk's `lost+found` does not count, nor what a restore that was killed has left.
fn check_empty(data: &Path) -> Result<()> {
    let unfinished = unfinished_path(&data.join(Folder::LOG));
    for entry in fs::read_dir(data).map_err(failed(data))? {
        let path = entry.map_err(failed(data))?.path();
        if !(path == unfinished || path.ends_with("lock") || path.ends_with("lost+found")) {
            let message = format!("the folder {} is not empty: it holds {}", data.display(), path.display());
            return Err(Error::new(Code::FolderNotEmpty, message).hint("restore into a new folder"));
        }
    }
    Ok(())
}

/// Makes a data folder of a backup. It has a new history id, since its next revisions are not the original's.
pub fn restore(backup: &Path, data: &Path, progress: Progress) -> Result<Verified> {
    let rows = open_backup(backup)?;
    // A folder with a lock file may be in use, which is the better thing to say. Any other is left untouched.
    if data.is_dir() && !data.join("lock").exists() {
        check_empty(data)?;
    }
    let folder = Folder::lock(data)?;
    check_empty(data)?;

    let path = folder.log_path();
    let (file, log) = build(&path, &directly(), &new_history(), |put| {
        read_rows(backup, rows, &|done, total| progress(done, 2 * total), put)
    })?;
    let verified = log.verify(None, &|done, total| progress(total + done, 2 * total))?;
    drop(log);
    fs::rename(&file.0, &path).and_then(|()| sync_folder_of(&path)).map_err(failed(&path))?;
    Ok(verified)
}
