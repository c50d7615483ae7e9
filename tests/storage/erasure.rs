//! Erasures among random writes.

use fastrand::Rng;
use promptd::decide::{Command, Pointer, PromptAddress};
use promptd::log::{Log, restore};
use promptd::model::{Digest, Grant, Patterns, Store};
use promptd::state::NOW;
use serde_json::json;

use crate::rig::{Rig, folder, holds, replayed, save};

const SECRETS: [&str; 3] = ["secret-one", "secret-two", "secret-six"];
const USERS: [&str; 2] = ["user:first-id", "user:other-id"];

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn text(random: &mut Rng) -> String {
    format!("{} {}", if random.u8(..4) == 0 { pick(random, &SECRETS) } else { "plain" }, random.u8(..2))
}

fn command(random: &mut Rng) -> Command {
    let name = pick(random, &["a", "b"]);
    let scope = pick(random, &["base", "base", USERS[0], USERS[1]]);
    match random.u8(..10) {
        0 => {
            let prompt = PromptAddress { name: name.parse().unwrap(), scope: None };
            Command::Describe { prompt, description: Some(text(random)), tags: None }
        }
        1 => Command::SetProject { id: "p".into(), project: json!({"a": text(random)}).as_object().cloned() },
        2 => {
            let scopes = Some(Patterns::new(&USERS[random.usize(..2)..]).unwrap());
            let name = "t".into();
            let subject = "s".into();
            let secret = Digest::of(random.u64(..).to_le_bytes());
            Command::CreateToken {
                name,
                subject,
                secret,
                expires: None,
                grants: vec![Grant { scopes, ..Grant::admin() }],
            }
        }
        3 | 4 => Command::Move {
            pointer: Pointer { name: name.parse().unwrap(), scope: scope.parse().unwrap(), label: Default::default() },
            version: Some(random.u32(1..6)),
        },
        _ => {
            // Past 16 sections, a manifest's digests are in blobs of their own.
            let mut texts = vec!["filler".to_owned(); [0, 20][random.usize(..2)]];
            texts.push(text(random));
            save(name, scope, &texts, &["stable"][..random.usize(..2)])
        }
    }
}

#[tokio::test]
async fn after_any_erasure_the_bytes_are_gone_labels_serve_and_replay_agrees() {
    let mut done = 0;
    let mut refused = 0;
    for seed in 0..12 {
        println!("seed {seed}");
        let (temporary, folder) = folder();
        let random = &mut Rng::with_seed(seed);
        let rig = Rig::start(Log::open(&folder).unwrap());
        for _ in 0..10 {
            let what = pick(random, &[&SECRETS[..], &USERS].concat());
            match rig.erase(what).await {
                Ok(report) => {
                    assert!(
                        !holds(&folder, what.trim_start_matches("user:")) && report.remains.count == 0,
                        "{report:?}"
                    );
                    done += usize::from(report.changed);
                }
                Err(error) => {
                    assert_eq!(error.code, "in_use", "{error}");
                    refused += 1;
                }
            }
            for _ in 0..8 {
                let _ = rig.write([command(random)], &text(random)).await;
            }
            let state = rig.state();
            let log = &rig.stored.log;
            log.verify(None, &|_, _| ()).unwrap();
            assert!(replayed(log) == *state);
            for line in state.prompts().flat_map(|prompt| prompt.layers().chain([&prompt.base])) {
                line.served_at(NOW).for_each(|(_, version)| drop(log.content(&version.content).unwrap()));
            }
        }
        let backup = temporary.path().join("backup");
        let copy = temporary.path().join("copy");
        rig.stored.log.backup(&backup, &|_, _| ()).unwrap();
        restore(&backup, &copy, &|_, _| ()).unwrap();
        assert!(replayed(&Log::open_read_only(&copy.join("log.redb")).unwrap()) == *rig.state());
    }
    assert!(done > 30 && refused > 5, "{done} erasures, {refused} refusals");
}
