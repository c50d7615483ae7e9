//! The daemon's log and writer, without its edges.

use std::sync::Arc;

use promptd::api::erasure::ErasureReport;
use promptd::decide::{Checked, Command, Outcome, Save, Write};
use promptd::log::{Folder, Log};
use promptd::model::{Caller, Content, Result};
use promptd::registry::erasure::ErasureTarget;
use promptd::registry::{Call, Stored, Writer};
use promptd::render::analyse;
use promptd::state::{NOW, State};
use serde_json::json;

pub struct Rig {
    writer: Writer,
    pub stored: Arc<Stored>,
}

pub fn folder() -> (tempfile::TempDir, Folder) {
    let temporary = tempfile::tempdir().unwrap();
    let folder = Folder::lock(temporary.path()).unwrap();
    (temporary, folder)
}

pub fn replayed(log: &Log) -> State {
    let mut state = State::default();
    log.catch_up(&mut state, NOW).unwrap();
    state
}

impl Rig {
    pub fn start(log: Log) -> Self {
        let state = replayed(&log);
        let stored = Arc::new(Stored::new(log));
        Self { writer: Writer::start(stored.clone(), state, &mut Default::default(), None), stored }
    }

    pub fn state(&self) -> Arc<State> {
        self.writer.published.state.load_full()
    }

    fn call(&self) -> Call {
        Call::new(Caller::system().into(), self.state())
    }

    pub async fn write(&self, commands: impl IntoIterator<Item = Command>, reason: &str) -> Result<Outcome> {
        self.writer.submit(&self.call(), Write::new(commands, Some(reason.into()))).await
    }

    /// Erases a scope if `what` is one, and else a text.
    pub async fn erase(&self, what: &str) -> Result<ErasureReport> {
        let scope = what.parse().ok();
        self.writer.erase(&self.call(), ErasureTarget::new(scope.is_none().then_some(what), scope)?, None).await
    }
}

/// A version with one section for each text.
pub fn save(name: &str, scope: &str, texts: &[String], labels: &[&str]) -> Command {
    let sections = texts.iter().enumerate().map(|(n, text)| json!({"name": format!("s{n}"), "content": text}));
    let content = json!({"syntax": "plain", "system": sections.collect::<Vec<_>>()});
    let content: Content = serde_json::from_value(content).unwrap();
    let checked = Checked {
        packed: Checked::pack(&content).unwrap(),
        findings: analyse(&content).unwrap(),
        content: content.into(),
    };
    let labels = labels.iter().map(|label| label.parse().unwrap()).collect();
    Save { labels, ..Save::new(name.parse().unwrap(), scope.parse().unwrap(), checked) }.into()
}

pub fn holds(folder: &Folder, text: &str) -> bool {
    memchr::memmem::find(&std::fs::read(folder.log_path()).unwrap(), text.as_bytes()).is_some()
}
