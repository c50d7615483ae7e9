//! What the daemon and a worker say to each other: MessagePack, each message after its length in four bytes.
//!
//! The worker starts with its `Confinement`. The daemon then sends lists of `Order`s. The worker answers each job
//! with one `Reply::Done`, in order, after any `Reply::Project`s; the daemon answers those with a `Result<Value>`.

use std::io::{self, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Result, limits};
use crate::render::{Findings, Output};

/// The most that a worker may send at once. Numbers in a history take more room here than the output limit counts.
pub const REPLY_BYTES: usize = 4 * limits::OUTPUT_BYTES;
/// Enough for the answers to a batch of usual renders to cross in one system call.
pub const BUFFER_BYTES: usize = 128 << 10;
/// The deepest value, and our own types around it.
const DEPTH: usize = limits::JSON_DEPTH + 16;

#[derive(Serialize, Deserialize)]
pub enum Order<'a> {
    /// Drop the compiled plans.
    Forget,
    /// Compile this `Plan` and keep it under the next index.
    Load(#[serde(with = "serde_bytes")] Vec<u8>),
    /// A job: fill a loaded plan with this `Input`.
    Render(usize, #[serde(with = "serde_bytes")] &'a [u8]),
    /// A job: analyse this `Content`.
    Analyse(#[serde(with = "serde_bytes")] &'a [u8]),
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Project(String),
    /// With the count of jobs that this worker did before.
    Done(u32, Result<Answer>),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Rendered(Box<Output>),
    Analysed(Findings),
}

pub fn frame(message: &impl Serialize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(1024);
    frame.extend([0; 4]);
    rmp_serde::encode::write_named(&mut frame, message).expect("our types have no value that MessagePack lacks");
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    frame
}

/// The decoder's own error is dropped, since it may quote a value.
pub fn parse<'a, T: Deserialize<'a>>(body: &'a [u8]) -> io::Result<T> {
    let mut decoder = rmp_serde::Deserializer::from_read_ref(body);
    decoder.set_max_depth(DEPTH);
    T::deserialize(&mut decoder).map_err(|_| io::ErrorKind::InvalidData.into())
}

/// The length of a message from its first four bytes.
pub fn length(header: [u8; 4], most: usize) -> io::Result<usize> {
    let length = u32::from_be_bytes(header) as usize;
    if length > most { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(length) }
}

pub fn read_body(pipe: &mut impl Read, most: usize) -> io::Result<Vec<u8>> {
    let mut header = [0; 4];
    pipe.read_exact(&mut header)?;
    let mut body = vec![0; length(header, most)?];
    pipe.read_exact(&mut body).map(|()| body)
}

pub fn read<T: DeserializeOwned>(pipe: &mut impl Read, most: usize) -> io::Result<T> {
    parse(&read_body(pipe, most)?)
}
