//! A registry in memory: `decide`, and a map for a disk.

use std::sync::Arc;

use promptd::decide::{Checked, Command, Decision, Pointer, Save, Situation, decide};
use promptd::model::{Blobs, Caller, Content, Context, Result, Scopes, Time};
use promptd::render::{Input, Output, Plan, Program, View, analyse};
use promptd::state::State;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(20_270_104), failure_persistence: None, ..Config::default() }
}

#[derive(Default)]
pub struct World {
    pub state: State,
    pub blobs: Blobs,
}

impl World {
    pub fn write(&mut self, commands: &[Command]) -> Result<Decision> {
        self.write_as(&Caller::system(), commands)
    }

    pub fn write_as(&mut self, caller: &Caller, commands: &[Command]) -> Result<Decision> {
        let now = Time(self.state.revision() as i64);
        let situation = Situation { state: &self.state, store: &self.blobs, caller, now, entropy: &|| [7; 16] };
        let decision = decide(situation, commands)?;
        self.blobs.extend(&decision.blobs);
        self.state = decision.state.clone();
        Ok(decision)
    }

    pub fn plan(&self, reference: &str, scopes: &Scopes, at: u64) -> Result<Plan> {
        let scopes = scopes.named()?;
        let selection = View { state: &self.state, at, scopes: &scopes }.select(&reference.parse()?)?;
        Plan::new(&selection, Context::Chat, &self.blobs)
    }

    pub fn render(&self, reference: &str, scopes: &Scopes, at: u64) -> Result<Output> {
        Program::compile(Arc::new(self.plan(reference, scopes, at)?))?.render(&Input::default(), None)
    }
}

pub fn save(name: &str, scope: &str, content: Value, labels: &[&str]) -> Command {
    let content: Content = serde_json::from_value(content).unwrap();
    let packed = Checked::pack(&content).unwrap();
    let findings = analyse(&content).unwrap();
    let save =
        Save::new(name.parse().unwrap(), scope.parse().unwrap(), Checked { content: content.into(), packed, findings });
    Save { labels: labels.iter().map(|label| label.parse().unwrap()).collect(), ..save }.into()
}

pub fn pointer(name: &str, scope: &str, label: &str) -> Pointer {
    Pointer { name: name.parse().unwrap(), scope: scope.parse().unwrap(), label: label.parse().unwrap() }
}

pub fn scopes(project: Option<&str>, agent: Option<&str>, user: Option<&str>) -> Scopes {
    Scopes { project: project.map(Into::into), agent: project.and(agent).map(Into::into), user: user.map(Into::into) }
}
