//! `schemas/` must be what the types give. `UPDATE_SCHEMAS=1 cargo test --test schemas` rewrites it.

mod errors;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use promptd::api::nats::{Heartbeat, NatsEvent};
use promptd::api::{CommitView, EventView};
use promptd::formats;
use promptd::model::Content;
use promptd::server;
use schemars::schema_for;

/// The text of each file, by its name.
fn generated() -> BTreeMap<String, String> {
    let own = [
        ("content", schema_for!(Content)),
        ("event", schema_for!(EventView)),
        ("watch-commit", schema_for!(CommitView)),
        ("nats-event", schema_for!(NatsEvent)),
        ("nats-heartbeat", schema_for!(Heartbeat)),
    ];
    let schemas = own.into_iter().chain(formats::schemas()).map(|(name, schema)| (name, schema.to_value()));
    let files = schemas.chain([("openapi", server::openapi())]);
    files.map(|(name, json)| (format!("{name}.json"), format!("{json:#}\n"))).collect()
}

#[test]
fn the_files_are_what_the_types_give() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas");
    let generated = generated();
    if std::env::var("UPDATE_SCHEMAS").is_ok_and(|value| value == "1") {
        generated.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    }
    for (name, text) in &generated {
        let is_current = fs::read_to_string(folder.join(name)).is_ok_and(|stored| stored == *text);
        assert!(is_current, "schemas/{name} is out of date; run `UPDATE_SCHEMAS=1 cargo test --test schemas`");
    }
    for entry in fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(generated.contains_key(&name) || !name.ends_with(".json"), "no type gives schemas/{name}; remove it");
    }
}
