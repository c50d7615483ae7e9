//! Prompt files on disk, for the watcher, `push` and `lint`. Nothing outside the given folder is read.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::api::sources::Pushed;
use crate::formats::{self, Parsed};
use crate::model::{Code, Digest, Error, Label, Place, Result, Time, Warning, limits};

/// Changes whenever a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    inode: u64,
    bytes: u64,
    changed: (i64, i64),
    pub modified: Time,
}

impl Stamp {
    fn new(metadata: &Metadata) -> Self {
        let modified = Time(metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000));
        Self {
            inode: metadata.ino(),
            bytes: metadata.len(),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            modified,
        }
    }

    /// `None` if there is no such file.
    pub fn of(location: &Path) -> Option<Self> {
        fs::metadata(location).ok().as_ref().map(Self::new)
    }
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// Below the folder, with `/` between its parts.
    pub path: String,
    pub location: PathBuf,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Listing {
    /// In order of path.
    pub files: Vec<Entry>,
    pub folders: Vec<PathBuf>,
    /// What could not be looked at, each with its file.
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
}

fn unreadable(path: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::UnreadableFile, format!("cannot read it: {cause}")).in_file(printable(path))
}

fn printable(path: &str) -> String {
    path.replace(char::is_control, "\u{fffd}")
}

/// Where `location` really is, if that is in `real_folder` and not hidden: a link must not publish any file on the
/// machine, or `.git/config`. A Kubernetes volume is made of links into folders whose names start with `..`.
fn follow(location: &Path, real_folder: &Path) -> Option<PathBuf> {
    let real = location.canonicalize().ok()?;
    let mut parts = real.strip_prefix(real_folder).ok()?.iter().map(|part| part.to_string_lossy());
    parts.all(|part| part.starts_with("..") || !part.starts_with('.')).then(|| real.clone())
}

/// All that is in the folder `root`, or the one file `root`, but for hidden and temporary files.
pub fn list(root: &Path) -> Result<Listing> {
    let real_root = root.canonicalize().map_err(|cause| unreadable(&root.to_string_lossy(), cause))?;
    let below = if real_root.is_dir() { root } else { root.parent().unwrap_or(root) };
    let path_of = |location: &Path| location.strip_prefix(below).unwrap_or(location).to_string_lossy().into_owned();
    let mut listing = Listing::default();
    let wanted = |entry: &walkdir::DirEntry| {
        if entry.depth() > 0 && formats::is_ignored(&entry.file_name().to_string_lossy()) {
            return false;
        }
        let leaves = entry.path_is_symlink() && follow(entry.path(), &real_root).is_none();
        if leaves {
            let place = Place { file: Some(printable(&path_of(entry.path()))), ..Place::default() };
            listing.warnings.push(Warning::new(
                "skipped_file",
                "skipped: the link leads out of the folder, or to a hidden file",
                place,
            ));
        }
        !leaves
    };
    for found in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted) {
        match found.map(|entry| (entry.file_type(), entry.into_path())) {
            Ok((kind, location)) if kind.is_dir() => listing.folders.push(location),
            Ok((kind, location)) if kind.is_file() => {
                let path = path_of(&location);
                if location.strip_prefix(below).is_ok_and(|own| own.to_str().is_some()) && path == printable(&path) {
                    match fs::metadata(&location) {
                        Ok(metadata) => listing.files.push(Entry { path, location, stamp: Stamp::new(&metadata) }),
                        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                        Err(cause) => listing.errors.push(unreadable(&path, cause)),
                    }
                } else {
                    listing.errors.push(unreadable(&path, "its name is not printable UTF-8"));
                }
            }
            Ok(_) => {}
            // Gone since it was listed, or a link to nothing, such as an editor's lock.
            Err(error) if error.io_error().is_some_and(|cause| cause.kind() == io::ErrorKind::NotFound) => {}
            Err(error) => {
                let path = error.path().map(path_of).filter(|path| !path.is_empty()).unwrap_or_else(|| ".".into());
                let cause = error.into_io_error().map_or("the link makes a loop".into(), |cause| cause.to_string());
                listing.errors.push(unreadable(&path, cause));
            }
        }
    }
    Ok(listing)
}

/// One byte past the limit is enough to refuse the file.
fn bytes_of(location: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(location)?.take(limits::REQUEST_BYTES as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// A file that the one at `location` refers to, if it is in that one's folder.
pub fn neighbour(location: &Path, relative: &str) -> Option<Vec<u8>> {
    let folder = std::path::absolute(location).ok()?.parent()?.canonicalize().ok()?;
    bytes_of(&follow(&folder.join(relative), &folder).filter(|real| real.is_file())?).ok()
}

pub struct Reading {
    pub parsed: Result<Parsed>,
    /// Of the file's bytes.
    pub digest: Digest,
    /// The files that it refers to, also those that are missing.
    pub neighbours: Vec<(PathBuf, Option<Stamp>)>,
}

pub fn read(Entry { path, location, .. }: &Entry, label: &Label) -> Reading {
    let neighbours = std::cell::RefCell::new(Vec::new());
    let neighbour = |relative: &str| {
        let target = location.with_file_name(relative);
        neighbours.borrow_mut().push((target.clone(), Stamp::of(&target)));
        neighbour(location, relative)
    };
    let bytes = if formats::has_format(path) { bytes_of(location) } else { Ok(Vec::new()) };
    let digest = Digest::of(bytes.as_deref().unwrap_or_default());
    let parsed = bytes.map_err(|cause| unreadable(path, cause));
    let parsed = parsed.and_then(|bytes| formats::read(path, &bytes, label, &neighbour));
    Reading { parsed, digest, neighbours: neighbours.into_inner() }
}

/// Every file below `root`, read.
#[derive(Default)]
pub struct Contents {
    pub prompts: Vec<Pushed>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
}

pub fn read_all(root: &Path, label: &Label) -> Result<Contents> {
    let Listing { files, errors, warnings, .. } = list(root)?;
    let mut contents = Contents { prompts: Vec::new(), errors, warnings };
    let readings: Vec<Reading> = files.iter().map(|entry| read(entry, label)).collect();
    // What a prompt refers to is a part of it, and no prompt of its own.
    let parts: HashSet<PathBuf> = readings.iter().flat_map(|it| &it.neighbours).map(|(part, _)| part.clone()).collect();
    for (entry, reading) in files.into_iter().zip(readings).filter(|(entry, _)| !parts.contains(&entry.location)) {
        match reading.parsed {
            Ok(Parsed { prompts, warnings }) => {
                contents.warnings.extend(warnings);
                contents.prompts.extend(prompts.into_iter().map(|prompt| Pushed { file: entry.path.clone(), prompt }));
            }
            Err(error) => contents.errors.push(error),
        }
    }
    Ok(contents)
}
