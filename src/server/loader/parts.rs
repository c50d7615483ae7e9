//! The parts of a push that is too large for one request. They wait in memory, and change nothing until the push.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Loader;
use crate::api::sources::{HeldPart, PushPart, Pushed};
use crate::model::{Actor, Code, Digest, Error, Result, decode, encode, limits};
use crate::registry::Call;

/// Of one token, and so of one push.
const PUSH_BYTES: usize = 256 << 20;
/// Of all tokens. Those that cannot promote, and only check, leave half of it to those that can.
const HELD_BYTES: usize = 2 * PUSH_BYTES;
/// What a part counts for at least, which bounds their number.
const SMALLEST_BYTES: usize = 64 << 10;
const KEPT: Duration = Duration::from_secs(10 * 60);

/// When it came, and its prompts as MessagePack.
type Held = (Instant, Vec<u8>);

#[derive(Default)]
pub struct HeldParts(Mutex<HashMap<(Actor, String), Held>>);

impl HeldParts {
    pub fn take(&self, actor: &Actor, ids: &[String]) -> Result<Vec<Pushed>> {
        let mut prompts = Vec::new();
        for id in ids {
            let held = self.0.lock().remove(&(actor.clone(), id.clone()));
            let gone = || Error::new(Code::PartNotFound, "a part of this push has expired or was used; push again");
            prompts.extend(decode::<Vec<Pushed>>(&held.ok_or_else(gone)?.1)?);
        }
        Ok(prompts)
    }
}

impl Loader {
    pub fn hold_part(&self, call: &Call, PushPart { prompts }: PushPart) -> Result<HeldPart> {
        let planner = self.registry.planner(call);
        planner.require_pusher(&prompts)?;
        self.registry.reader(call)?;
        let bytes = encode(&prompts);
        let mut parts = self.parts.0.lock();
        parts.retain(|_, (since, _)| since.elapsed() < KEPT);
        let mut own = bytes.len();
        let mut all = bytes.len();
        for ((actor, _), (_, held)) in parts.iter() {
            all += held.len().max(SMALLEST_BYTES);
            own += if *actor == *call.actor() { held.len() } else { 0 };
        }
        limits::check_size("the push", own, PUSH_BYTES)?;
        let promotes = prompts.first().is_some_and(|it| planner.may_promote(&it.prompt));
        if all > if promotes { HELD_BYTES } else { HELD_BYTES / 2 } {
            return Err(Error::busy("too many large pushes are under way; try again"));
        }
        let part = Digest::of(&bytes).to_string();
        parts.insert((call.actor().clone(), part.clone()), (Instant::now(), bytes));
        Ok(HeldPart { part })
    }
}
