//! The work budget of templates that render outside a worker.
//!
//! One unit is about one byte read or built. Every operation that `bounded` admits pays before it works, or pays
//! for a result that is at most a small multiple of what it has paid for. A render is synchronous, so the balance
//! sits with the thread and need not be passed through every operation.

use std::cell::Cell;

use super::fail::invalid;
use crate::model::limits::Size;
use crate::model::{Code, Error, Result};

/// For all the templates of one render together.
const BUDGET: usize = 64 << 20;
/// A statement, a node of an expression, or a look at one item.
pub const STEP: usize = 16;
/// A value that is built and kept.
pub const ITEM: usize = 64;
/// Any one string or list that a template builds, in a worker too.
const VALUE_BYTES: usize = 32 << 20;

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// What is left for one render, with all that it includes.
pub struct Budget(Cell<usize>);

impl Default for Budget {
    fn default() -> Self {
        Self(Cell::new(BUDGET))
    }
}

impl Budget {
    /// Runs `job` on this budget. Outside such a call, work is free.
    pub(super) fn spend<T>(&self, job: impl FnOnce() -> T) -> T {
        LEFT.set(self.0.get());
        let outcome = job();
        self.0.set(LEFT.replace(usize::MAX));
        outcome
    }

    /// Runs an include from inside a template. It decides for itself whether it pays, and pays from the same balance.
    pub(super) fn lend<T>(&self, job: impl FnOnce() -> T) -> T {
        let left = LEFT.replace(usize::MAX);
        if left == usize::MAX {
            return job();
        }
        self.0.set(left);
        let outcome = job();
        LEFT.set(self.0.get());
        outcome
    }
}

#[inline]
pub fn charge(units: usize) -> Result<()> {
    let left = LEFT.get();
    if left != usize::MAX {
        LEFT.set(left.saturating_sub(units));
        if units >= left {
            return Err(exhausted());
        }
    }
    Ok(())
}

#[cold]
fn exhausted() -> Error {
    Error::new(Code::TooMuchWork, format!("the render reads and builds more than the limit of {}", Size(BUDGET)))
        .hint("pass less data, or move repeated work out of the loop")
}

/// Pays for a pass that looks up each character outside ASCII in Unicode's tables.
pub fn scan(text: &str) -> Result<()> {
    charge(if text.is_ascii() { text.len() } else { text.len() * 6 })
}

/// Pays for a value before it is built.
pub fn build(bytes: usize) -> Result<()> {
    check_size(bytes)?;
    charge(bytes)
}

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > VALUE_BYTES {
        return invalid(format!("a value would be larger than the limit of {}", Size(VALUE_BYTES)));
    }
    Ok(())
}

/// Text that is paid for as it grows.
#[derive(Default)]
pub struct Text(pub String);

impl Text {
    pub fn push(&mut self, part: &str) -> Result<()> {
        charge(part.len() + 4)?;
        check_size(self.0.len() + part.len())?;
        self.0.push_str(part);
        Ok(())
    }
}

/// Python's `text * times`.
pub fn repeat(text: &str, times: i128) -> Result<String> {
    let times = usize::try_from(times.max(0)).unwrap_or(usize::MAX);
    build(text.len().saturating_mul(times))?;
    Ok(if text.is_empty() { String::new() } else { text.repeat(times) })
}
