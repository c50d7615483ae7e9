//! Checks recorded writes with the Wing-Gong-Lowe checker of `todc-utils`. All that is ours is the model of a prompt.
//!
//! Standard input is a JSON object with a list of writes for each prompt. Prompts are independent, so each is
//! checked alone. Standard output lists those whose answers no order of their writes explains.

use std::collections::BTreeMap;

use serde::Deserialize;
use todc_utils::linearizability::WGLChecker;
use todc_utils::linearizability::history::{Action, History};
use todc_utils::specifications::Specification;

#[derive(Clone, Debug, Deserialize)]
struct Write {
    start: f64,
    end: f64,
    #[serde(flatten)]
    request: Request,
    answer: Answer,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Request {
    /// Of text that is new. It moves the label too, if `promote`.
    Save {
        expect: Option<u32>,
        promote: bool,
    },
    Promote {
        version: u32,
        expect: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Saved(u32),
    /// From this version, which is the same one if nothing changed.
    Moved(u32),
    Conflict,
}

/// Two version numbers, where 0 is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Prompt {
    latest: u32,
    label: u32,
}

impl Specification for Prompt {
    type State = Self;
    type Operation = Write;

    fn init() -> Self {
        Self::default()
    }

    fn apply(write: &Write, &Self { latest, label }: &Self) -> (bool, Self) {
        let same = Self { latest, label };
        let (answer, next) = match write.request {
            Request::Save { expect: Some(expected), .. } if expected != latest => (Answer::Conflict, same),
            Request::Save { promote, .. } => {
                let latest = latest + 1;
                (Answer::Saved(latest), Self { latest, label: if promote { latest } else { label } })
            }
            // A client promotes only a version that it has seen.
            Request::Promote { version, .. } if version > latest => return (false, same),
            Request::Promote { expect: Some(expected), .. } if expected != label => (Answer::Conflict, same),
            Request::Promote { version, .. } => (Answer::Moved(label), Self { latest, label: version }),
        };
        (answer == write.answer, next)
    }
}

fn is_linearizable(writes: &[Write]) -> bool {
    let mut actions = Vec::new();
    for (process, write) in writes.iter().enumerate() {
        actions.push((write.start, process, Action::Call(write.clone())));
        actions.push((write.end, process, Action::Response(write.clone())));
    }
    actions.sort_by(|a, b| a.0.total_cmp(&b.0));
    let actions = actions.into_iter().map(|(_, process, action)| (process, action)).collect();
    WGLChecker::<Prompt>::is_linearizable(History::from_actions(actions))
}

fn main() -> serde_json::Result<()> {
    let prompts: BTreeMap<String, Vec<Write>> = serde_json::from_reader(std::io::stdin().lock())?;
    let refused = prompts.iter().filter(|(_, writes)| !is_linearizable(writes)).map(|(name, _)| name);
    serde_json::to_writer(std::io::stdout(), &refused.collect::<Vec<_>>())
}
