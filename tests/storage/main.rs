//! The real log and writer, on disks that fail and files that were tampered with.

mod disk;
mod erasure;
mod faults;
mod packs;
mod rig;
mod tampering;
