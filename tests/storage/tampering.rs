//! Rows that were changed through redb itself, so that only the chain can tell.

use promptd::log::Log;
use promptd::model::{Commit, Digest, decode, encode};
use redb::{ReadableTable, TableDefinition, WriteTransaction};

use crate::rig::{Rig, folder, save};

const COMMITS: TableDefinition<u64, &[u8]> = TableDefinition::new("commits");
const PACKS: TableDefinition<u64, &[u8]> = TableDefinition::new("packs");
const INDEX: TableDefinition<&[u8; 32], u64> = TableDefinition::new("pack_index");
const ERASED: TableDefinition<&[u8; 32], u64> = TableDefinition::new("erased");

fn remove_text(file: &WriteTransaction, text: &str) {
    let entry = [&Digest::of(text).0[..], &(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let mut packs = file.open_table(PACKS).unwrap();
    let without = packs.iter().unwrap().map(Result::unwrap).find_map(|(number, pack)| {
        let (before, rest) = pack.value().split_at(memchr::memmem::find(pack.value(), &entry)?);
        Some((number.value(), [before, &rest[entry.len()..]].concat()))
    });
    let (number, pack) = without.unwrap();
    packs.insert(number, &*pack).unwrap();
}

fn mislead_index(file: &WriteTransaction) {
    file.open_table(INDEX).unwrap().insert(&Digest::of("text 2").0, 0).unwrap();
}

fn remove_commit(file: &WriteTransaction, revision: u64) {
    file.open_table(COMMITS).unwrap().remove(revision).unwrap().unwrap();
}

/// Gives a commit another author, and the hash to match.
fn forge(file: &WriteTransaction, revision: u64) {
    let mut commits = file.open_table(COMMITS).unwrap();
    let mut commit: Commit = decode(&commits.get(revision).unwrap().unwrap().value()[32..]).unwrap();
    commit.actor.subject = "someone".into();
    let bytes = encode(&commit);
    commits.insert(revision, &*[&Digest::of(&bytes).0[..], &bytes].concat()).unwrap();
}

fn fake_erasure(file: &WriteTransaction) {
    remove_text(file, "text 2");
    file.open_table(ERASED).unwrap().insert(&Digest::of("text 2").0, 3).unwrap();
}

type Tamper = fn(&WriteTransaction);

#[tokio::test]
async fn verify_finds_each_kind_of_tampering() {
    let cases: [(Tamper, &str); 9] = [
        (|file| remove_commit(file, 2), "broken at revision 2"),
        (|file| forge(file, 2), "broken at revision 3"),
        (|file| remove_text(file, "text 3"), "revision 3: the stored text"),
        (|file| remove_text(file, "in a group 2"), "revision 2: the stored text"),
        (|file| remove_text(file, "reason 4"), "revision 4: the stored text"),
        (mislead_index, "the index of stored texts"),
        (fake_erasure, "revision 3: it does not erase"),
        (|file| remove_commit(file, 4), "cut or rewritten"),
        (|file| forge(file, 4), "cut or rewritten"),
    ];
    for (tamper, expected) in cases {
        let (_temporary, folder) = folder();
        let rig = Rig::start(Log::open(&folder).unwrap());
        for n in 1..=4 {
            let (short, long) = ([format!("text {n}")], vec![format!("in a group {n}"); 20]);
            let saves = [save("short", "base", &short, &[]), save("long", "base", &long, &[])];
            rig.write(saves, &format!("reason {n}")).await.unwrap();
        }
        let head = Some(rig.state().head());
        assert_eq!(rig.stored.log.verify(head, &|_, _| ()).unwrap().known_revision, Some(4));
        drop(rig);

        let database = redb::Database::open(folder.log_path()).unwrap();
        let file = database.begin_write().unwrap();
        tamper(&file);
        file.commit().unwrap();
        drop(database);
        let error = Log::open_read_only(&folder.log_path()).unwrap().verify(head, &|_, _| ()).unwrap_err();
        assert!(error.message.contains(expected), "{error}, and not {expected}");
    }
}
