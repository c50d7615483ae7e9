//! Whatever the disk does, nothing acknowledged is lost and no commit is half there.

use std::collections::BTreeMap;

use fastrand::Rng;
use futures_util::future::join_all;
use promptd::log::{Folder, Log};
use promptd::model::{ErrorKind, Label, Store, unless_erased};
use promptd::state::NOW;

use crate::disk::{Disk, Fault};
use crate::rig::{Rig, folder, holds, replayed, save};

const FAULTS: [Fault; 4] = [Fault::Write, Fault::Sync, Fault::Full, Fault::PowerCut];
/// Every write saves and labels the same text in both, so half a commit would tell them apart.
const TWINS: [&str; 2] = ["left", "right"];

fn start(folder: &Folder, disk: &Disk) -> Rig {
    let disk = disk.clone();
    Rig::start(Log::open_on(folder, Box::new(move |redb, file| redb.create_with_backend(disk.mount(file)))).unwrap())
}

/// Nothing reaches the disk while the writer stops. Then some of what was not synced is gone.
fn crash(rig: Rig, folder: &Folder, disk: &Disk, random: &mut Rng) -> Rig {
    disk.plan(Some((Fault::PowerCut, 0)));
    drop(rig);
    disk.lose_power([0.0, 0.5, 0.95, 1.0][random.usize(..4)], random);
    start(folder, disk)
}

/// Writes at once, so that they share syncs. Notes those that are acknowledged, by version.
async fn write_some(rig: &Rig, random: &mut Rng, acknowledged: &mut BTreeMap<u32, String>) {
    let texts: Vec<String> =
        (0..random.usize(1..5)).map(|_| format!("{} ", random.u64(..)).repeat(random.usize(1..2000))).collect();
    let writes = texts.iter().map(|text| {
        rig.write(TWINS.map(|name| save(name, "base", std::slice::from_ref(text), &["stable"])), &text[..9])
    });
    for (answer, text) in join_all(writes).await.into_iter().zip(texts) {
        match answer {
            Ok(outcome) => {
                assert!(acknowledged.insert(outcome.saved[0].version, text).is_none(), "a number came twice")
            }
            Err(error) => assert_eq!(error.kind, ErrorKind::Unavailable, "{error}"),
        }
    }
}

fn check(rig: &Rig, acknowledged: &BTreeMap<u32, String>) {
    let state = rig.state();
    let log = &rig.stored.log;
    assert_eq!(log.verify(None, &|_, _| ()).unwrap().head, state.head().to_string());
    assert!(replayed(log) == *state);
    for line in TWINS.map(|name| &state.shared(name, NOW).unwrap().base) {
        assert_eq!(line.versions.len() as u64, state.revision(), "a commit is half there");
        assert_eq!(u64::from(line.labelled(&Label::default(), NOW).unwrap().number), state.revision());
        for (number, text) in acknowledged {
            let version = line.version(*number).expect("an acknowledged write is lost");
            assert_eq!(log.content(&version.content).unwrap().sections().next().unwrap().text(), text);
        }
    }
}

#[tokio::test]
async fn nothing_acknowledged_is_lost_and_no_commit_is_half_there() {
    for (seed, fault) in (0..40).zip(FAULTS.into_iter().cycle()) {
        println!("seed {seed}, {fault:?}");
        let (_temporary, folder) = folder();
        let random = &mut Rng::with_seed(seed);
        let disk = Disk::new(&folder.log_path());
        let mut acknowledged = BTreeMap::new();
        let mut rig = start(&folder, &disk);
        write_some(&rig, random, &mut acknowledged).await;
        for _ in 0..4 {
            disk.plan(Some((fault, random.u32(..if fault == Fault::Sync { 6 } else { 40 }))));
            let struck = disk.struck();
            while disk.struck() == struck {
                write_some(&rig, random, &mut acknowledged).await;
            }
            if random.bool() {
                write_some(&rig, random, &mut acknowledged).await;
            }
            if fault == Fault::PowerCut || random.bool() {
                rig = crash(rig, &folder, &disk, random);
                check(&rig, &acknowledged);
            }
            disk.plan(None);
            let before = acknowledged.len();
            write_some(&rig, random, &mut acknowledged).await;
            assert!(acknowledged.len() > before, "a mended disk takes no writes");
            check(&rig, &acknowledged);
        }
        check(&crash(rig, &folder, &disk, random), &acknowledged);
    }
}

#[tokio::test]
async fn an_erasure_happens_whole_or_not_at_all() {
    const SECRET: &str = "sk-0123456789";
    for fault in FAULTS {
        let (_temporary, folder) = folder();
        let random = &mut Rng::with_seed(1);
        let disk = Disk::new(&folder.log_path());
        let mut rig = start(&folder, &disk);
        rig.write([save("p", "base", &[SECRET.into()], &[])], "").await.unwrap();
        // The fault comes one operation later each time, until the erasure gets through.
        for countdown in 0.. {
            disk.plan(Some((fault, countdown)));
            let answer = rig.erase(SECRET).await;
            rig = crash(rig, &folder, &disk, random);
            let state = rig.state();
            let log = &rig.stored.log;
            log.verify(None, &|_, _| ()).unwrap();
            let content =
                unless_erased(log.content(&state.shared("p", NOW).unwrap().base.versions[0].content)).unwrap();
            let erased = answer.is_ok();
            assert_eq!((state.revision() == 2, content.is_none(), !holds(&folder, SECRET)), (erased, erased, erased));
            if erased {
                assert!(countdown > 1, "{fault:?} never struck");
                break;
            }
        }
    }
}
