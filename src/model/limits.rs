//! Every bound on input, in one place.

use std::fmt;

use super::{Code, Error, Result};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

pub const NAME_BYTES: usize = 256;
pub const LABEL_BYTES: usize = 64;
/// The text of a version plus its other fields as MessagePack.
pub const CONTENT_BYTES: usize = 512 * KIB;
pub const REASON_BYTES: usize = 2 * KIB;
/// A prompt's description and tags together.
pub const DETAILS_BYTES: usize = 16 * KIB;
/// A project, a catalogue entry or a token's grants.
pub const DOCUMENT_BYTES: usize = 256 * KIB;
/// A request body, and one prompt file.
pub const REQUEST_BYTES: usize = 8 * MIB;
pub const OUTPUT_BYTES: usize = 4 * MIB;
/// A request's first line and headers.
pub const HEADER_BYTES: usize = 64 * KIB;
/// Of all large requests that are not answered yet, and of all answers that are not read yet.
pub const HELD_REQUEST_BYTES: usize = 128 * MIB;
pub const HELD_ANSWER_BYTES: usize = 256 * MIB;
pub const SECTIONS: usize = 1000;
pub const VARIABLES: usize = 1000;
/// Labels that one prompt holds at one scope.
pub const LABELS: usize = 1000;
pub const INCLUDE_DEPTH: usize = 8;
/// Different references that one render reaches through includes and `extends`.
pub const INCLUDES: usize = 256;
pub const JSON_DEPTH: usize = 64;
pub const PROJECT_LOOKUPS: usize = 32;
/// Each row of a spreadsheet keeps a copy of the headings of its cells.
pub const HEADING_BYTES: usize = 128;
/// Of one watched file, which loads as one commit at any moment.
pub const WATCHED_PROMPTS: usize = 10_000;
pub const POLICIES: usize = 1000;
pub const PAGE: usize = 1000;
/// Providers, and models: each list is one page.
pub const CATALOGUE: usize = PAGE;
/// A provider's address, and its key.
pub const PROVIDER_FIELD_BYTES: usize = 4 * KIB;
/// A provider's reply, and a streamed one, whose every word comes wrapped in an event.
pub const REPLY_BYTES: usize = 4 * MIB;
pub const STREAM_BYTES: usize = 32 * MIB;
/// Of one evaluation.
pub const METRICS: usize = 100;
pub const WEBHOOKS: usize = 100;
/// Of a token that the operator chooses. A short one can be guessed.
pub const SHORTEST_TOKEN_CHARACTERS: usize = 20;
pub const IDEMPOTENCY_KEY_BYTES: usize = 256;
pub const IDEMPOTENCY_MILLIS: i64 = 24 * 60 * 60 * 1000;

// JSON spends up to six bytes on one, and the largest version must still fit in a request.
const _: () = assert!(CONTENT_BYTES * 6 + REASON_BYTES < REQUEST_BYTES);
const _: () = assert!(CONTENT_BYTES < OUTPUT_BYTES);

/// A size as people say it, with the exact figure: `512 KiB (524288 bytes)`.
pub struct Size(pub usize);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            bytes if bytes % MIB == 0 => write!(f, "{} MiB ({bytes} bytes)", bytes / MIB),
            bytes if bytes % KIB == 0 => write!(f, "{} KiB ({bytes} bytes)", bytes / KIB),
            bytes => write!(f, "{bytes} bytes"),
        }
    }
}

pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit {
        return Err(Error::too_large(format!("{what} is {bytes} bytes; the limit is {}", Size(limit))));
    }
    Ok(())
}

pub fn check_count(what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::new(Code::TooMany, format!("{count} {what}; the limit is {limit}")));
    }
    Ok(())
}

pub fn output_too_large() -> Error {
    Error::new(Code::OutputTooLarge, format!("the rendered output is over the limit of {}", Size(OUTPUT_BYTES)))
}
