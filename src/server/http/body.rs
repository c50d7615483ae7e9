//! Reading a request's body within its limits of size, time and memory.

use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;

use super::budget::{BODIES, Share};
use crate::model::limits::{self, Size};
use crate::model::{Code, Error, Result};

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
/// A body up to this size is not counted: the number of connections bounds those, and large ones cannot starve them.
const SMALL: usize = 32 << 10;
/// About what each value of a body takes once it is parsed, however short it was written. A body under `TINY` has few.
const VALUE_BYTES: usize = 80;
const TINY: usize = 4 << 10;

/// A request's body, straight from hyper or through the router.
pub trait Incoming: hyper::body::Body<Data = Bytes, Error: std::fmt::Display + Send> + Send + Unpin + 'static {}

impl Incoming for hyper::body::Incoming {}
impl Incoming for axum::body::Body {}

/// Keep the share until the request is answered: it also stands for what is parsed from the bytes.
pub async fn read_body(mut body: impl Incoming) -> Result<(Bytes, Option<Share>)> {
    if body.is_end_stream() {
        return Ok((Bytes::new(), None));
    }
    let late = || incomplete(format!("the body did not arrive within {} s", BODY_TIMEOUT.as_secs()));
    let read = tokio::time::timeout(BODY_TIMEOUT, collect(&mut body)).await.map_err(|_| late())?;
    if read.is_err() {
        tokio::spawn(discard(body));
    }
    read
}

async fn collect(body: &mut impl Incoming) -> Result<(Bytes, Option<Share>)> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    let mut share = None;
    check_size(announced)?;
    make_room(&mut share, announced)?;
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| incomplete(format!("the body could not be read: {error}")))?;
        let Ok(data) = frame.into_data() else { continue };
        // Most bodies arrive in one piece, which needs no copy.
        if bytes.is_empty() && data.len() == announced {
            return weighed(data, share);
        }
        check_size(bytes.len() + data.len())?;
        make_room(&mut share, bytes.len() + data.len())?;
        bytes.reserve(announced.saturating_sub(bytes.len()));
        bytes.extend_from_slice(&data);
    }
    weighed(bytes.into(), share)
}

/// Grows the share to what the body will take as values, which for a list of digits is forty times its size.
fn weighed(bytes: Bytes, mut share: Option<Share>) -> Result<(Bytes, Option<Share>)> {
    if bytes.len() > TINY {
        let values = memchr::memchr3_iter(b',', b':', b'[', &bytes).count();
        // The heaviest are let in one at a time, and leave room for others.
        make_room(&mut share, (bytes.len() + values * VALUE_BYTES).min(BODIES.limit() / 4 * 3))?;
    }
    Ok((bytes, share))
}

fn check_size(size: usize) -> Result<()> {
    if size > limits::REQUEST_BYTES {
        return Err(Error::too_large(format!("the request is over the limit of {}", Size(limits::REQUEST_BYTES))));
    }
    Ok(())
}

fn make_room(share: &mut Option<Share>, size: usize) -> Result<()> {
    if size <= SMALL {
        return Ok(());
    }
    let fits = match share {
        Some(share) => share.grow_to(size),
        None => BODIES.take(size).map(|taken| *share = Some(taken)).is_some(),
    };
    let full = || format!("large requests take their limit of {} together; try again", Size(BODIES.limit()));
    if fits { Ok(()) } else { Err(Error::busy(full())) }
}

fn incomplete(message: String) -> Error {
    Error::new(Code::IncompleteBody, message)
}

/// Many clients read no answer until they have sent everything. Closing on them would hide the refusal.
pub async fn discard(mut body: impl Incoming) {
    let _ = tokio::time::timeout(DISCARD_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}
