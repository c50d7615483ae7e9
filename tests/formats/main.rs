//! Reading, merging and exporting prompt files.

mod export;
mod merge;
mod read;

use promptd::formats::{self, Parsed, Prompt};
use promptd::model::{Content, Label, Result};
use serde_json::Value;

fn read(path: &str, text: impl AsRef<[u8]>) -> Result<Parsed> {
    formats::read(path, text.as_ref(), &Label::default(), &|_| None)
}

fn only(path: &str, text: &str) -> Prompt {
    let [prompt] = read(path, text).unwrap().prompts.try_into().unwrap();
    prompt
}

fn content(value: Value) -> Content {
    serde_json::from_value(value).unwrap()
}

#[track_caller]
fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}
