//! Whatever is written, the log alone gives it back.

use promptd::decide::{Command, PromptAddress};
use promptd::log::{Batch, Folder, Log, Sealed};
use promptd::model::{Caller, Commit, Digest, FORMAT, Grant, Store, Time, TokenId};
use promptd::state::{NOW, State};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::world::{World, pointer, save, scopes, seeded};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const LABELS: [&str; 2] = ["stable", "canary"];

fn shared(name: &str) -> PromptAddress {
    PromptAddress::shared(&name.parse().unwrap())
}

fn command() -> impl Strategy<Value = Command> {
    let name = || select(&NAMES[..]);
    let scope = || select(&["base", "base", "base", "server", "project:p", "user:u"][..]);
    let label = || select(&LABELS[..]);
    let text = prop_oneof![3 => (0..5).prop_map(|n| format!("text {n}")), 1 => name().prop_map(|it| format!("{{{{> {it}}}}}"))];
    let content = text.prop_map(|text| json!({"syntax": "plain", "system": text}));
    let labels = proptest::sample::subsequence(&LABELS[..], 0..=2);
    prop_oneof![
        10 => (name(), scope(), content, labels).prop_map(|(name, scope, content, labels)| save(name, scope, content, &labels)),
        4 => (name(), scope(), label(), proptest::option::of(1..4_u32))
            .prop_map(|(name, scope, label, version)| Command::Move { pointer: pointer(name, scope, label), version }),
        2 => (name(), label()).prop_map(|(name, label)| Command::Rollback(pointer(name, "base", label))),
        1 => (name(), name()).prop_map(|(name, to)| Command::Rename { prompt: shared(name), to: to.parse().unwrap() }),
        1 => name().prop_map(|name| Command::Archive(shared(name))),
        2 => name().prop_map(|name| Command::Restore(shared(name))),
        1 => (name(), label())
            .prop_map(|(name, label)| Command::SetDefaultLabel { name: name.parse().unwrap(), label: label.parse().unwrap() }),
        1 => (name(), label()).prop_map(|(name, text)| Command::Describe { prompt: shared(name), description: Some(text.into()), tags: None }),
        1 => any::<u8>().prop_map(|n| Command::CreateToken {
            name: "t".into(), subject: "s".into(), secret: Digest::of([n]), expires: None, grants: vec![Grant::admin()],
        }),
        1 => (0..2_u32).prop_map(|id| Command::RevokeToken(TokenId(id))),
        1 => proptest::option::of(0..3)
            .prop_map(|n| Command::SetProject { id: "p".into(), project: n.and_then(|n| json!({"n": n}).as_object().cloned()) }),
    ]
}

fn writes() -> impl Strategy<Value = Vec<Vec<Command>>> {
    proptest::collection::vec(proptest::collection::vec(command(), 1..3), 20..80)
}

/// What every reference gives for every kind of reader: its text, or the code of its error.
fn served(world: &World, at: u64) -> Vec<String> {
    let references = NAMES
        .iter()
        .flat_map(|name| ["", "@stable", "@canary", "@1", "@2"].map(|selector| format!("{name}{selector}")));
    let readers = [scopes(None, None, None), scopes(Some("p"), None, Some("u"))];
    let read = |reference: String| readers.each_ref().map(|reader| world.render(&reference, reader, at));
    references
        .flat_map(read)
        .map(|answer| answer.map_or_else(|error| error.code.to_string(), |output| output.system))
        .collect()
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn replay_gives_the_live_state(writes in writes()) {
        let folder = tempfile::tempdir().unwrap();
        let folder = Folder::lock(folder.path()).unwrap();
        let mut world = World::default();
        let mut batch = Batch::default();
        for commands in &writes {
            let previous = world.state.head();
            let Some(decision) = world.write(commands).ok().filter(|decision| decision.outcome.changed) else { continue };
            let revision = decision.state.revision();
            let millis = decision.state.time().0;
            let actor = Caller::system().actor;
            let events = decision.events;
            let commit = Commit { format: FORMAT, revision, previous, millis, actor, reason: None, request: None, git: None, events };
            let sealed = Sealed::new(commit);
            world.state.seal_commit(sealed.hash);
            batch.blobs.extend(&decision.blobs);
            batch.commits.push(sealed);
        }
        Log::open(&folder).unwrap().append(&batch, Time(0)).unwrap();

        let log = Log::open(&folder).unwrap();
        let mut replayed = State::default();
        log.catch_up(&mut replayed, NOW).unwrap();
        prop_assert!(replayed == world.state);
        for version in replayed.prompts().flat_map(|prompt| &prompt.base.versions) {
            prop_assert_eq!(log.content(&version.content), world.blobs.content(&version.content));
        }
    }

    #[test]
    fn a_read_at_a_revision_is_what_was_served_then(writes in writes()) {
        let mut world = World::default();
        let mut past = Vec::new();
        for commands in &writes {
            if world.write(commands).is_ok() {
                past.push((world.state.revision(), served(&world, NOW)));
            }
        }
        for (revision, then) in past {
            prop_assert_eq!(served(&world, revision), then);
        }
    }

    #[test]
    fn no_write_leaves_a_labelled_version_that_cannot_be_rendered(writes in writes()) {
        let mut world = World::default();
        for commands in &writes {
            let _ = world.write(commands);
            let shared_prompts = NAMES.iter().filter_map(|name| world.state.shared(name, NOW));
            for (prompt, header) in shared_prompts.filter_map(|prompt| prompt.require_live(NOW).ok()) {
                for (label, _) in prompt.base.labels_at(NOW) {
                    for project in [None, Some("p")] {
                        let answer = world.render(&format!("{}@{label}", header.name), &scopes(project, None, None), NOW);
                        prop_assert!(answer.is_ok(), "{answer:?}");
                    }
                }
            }
        }
    }
}
