//! Blobs are found on both sides of the point where the index takes them in.

use promptd::log::{Batch, Log, Record};
use promptd::model::{Digest, Store, Time};

use crate::rig::folder;

fn append(log: &Log, texts: &[String]) {
    let mut batch = Batch::default();
    texts.iter().for_each(|text| _ = batch.blobs.put(text));
    log.append(&batch, Time(0)).unwrap();
}

fn assert_holds_once(log: &Log, texts: &[String]) {
    let mut count = 0;
    let counted = |record: Record| {
        count += usize::from(matches!(record, Record::Blob(..)));
        Ok(())
    };
    log.snapshot(|snapshot| {
        texts.iter().for_each(|text| assert_eq!(snapshot.text(&Digest::of(text)).unwrap(), *text));
        snapshot.records(&|_, _| (), counted)
    })
    .unwrap();
    assert_eq!(count, texts.len());
    texts.iter().rev().step_by(499).for_each(|text| assert_eq!(log.text(&Digest::of(text)).unwrap(), *text));
    log.verify(None, &|_, _| ()).unwrap();
}

#[test]
fn each_blob_is_stored_once_and_found_by_the_writer_and_by_a_reader() {
    let (_temporary, folder) = folder();
    let texts: Vec<_> = (0..6000).map(|n| format!("{n} ").repeat(if n % 700 == 0 { 20_000 } else { 50 })).collect();
    let mut log = Log::open(&folder).unwrap();
    for end in [1500, 3000, 4500, 6000] {
        append(&log, &texts[..end]);
        assert_holds_once(&log, &texts[..end]);
        assert_holds_once(&Log::open_read_only(&folder.log_path()).unwrap(), &texts[..end]);
        if end == 3000 {
            drop(log);
            log = Log::open(&folder).unwrap();
        }
    }
}
