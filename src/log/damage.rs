//! redb trusts its own pages, and may panic on one that is damaged. This turns that into an error.

use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::model::{Error, Result};

/// Runs `read` on the log at `path`. It swaps the process's panic hook, so it is for a start or an offline tool.
pub fn catching_damage<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    let usual_hook = Arc::new(panic::take_hook());
    let is_own_bug = Arc::new(AtomicBool::new(false));
    panic::set_hook({
        let usual_hook = usual_hook.clone();
        let is_own_bug = is_own_bug.clone();
        Box::new(move |panic| {
            // Cargo gives only this package's files a relative path.
            if panic.location().is_some_and(|place| place.file().starts_with("src/")) {
                is_own_bug.store(true, Ordering::Relaxed);
                usual_hook(panic);
            }
        })
    });
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    panic::set_hook(Box::new(move |panic| usual_hook(panic)));
    match outcome {
        Ok(result) => result,
        Err(panic) if is_own_bug.load(Ordering::Relaxed) => panic::resume_unwind(panic),
        Err(_) => Err(Error::corrupt("the file's structure is damaged").in_file(path.display())),
    }
}
