//! Parsing templates with no daemon. A file can be anyone's, so what is not proven bounded goes to a worker here too.

use crate::model::{Caller, Content, Result};
use crate::render::{self, Findings};
use crate::sandbox::{Sandbox, Settings};

#[derive(Default)]
pub struct Analyser {
    /// Started by the first template that needs it.
    sandbox: Option<Sandbox>,
}

impl Analyser {
    pub async fn analyse(&mut self, content: &Content) -> Result<Findings> {
        if !render::needs_worker(content) {
            return render::analyse(content);
        }
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => Sandbox::start(&Settings { workers: 1, ..Settings::default() }, &mut Default::default())?,
        };
        self.sandbox.insert(sandbox).analyse(&Caller::system().actor, content).await
    }
}
