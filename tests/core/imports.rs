//! The layout's rules: imports point one way, the core does no I/O, and no edge sees the state.
//!
//! The check reads tokens, not text. So it follows braces and `super`, and also looks inside macros.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::Peekable;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree, token_stream};

/// Each may import only those before it.
const MODULES: [&str; 15] = [
    "model", "api", "state", "render", "formats", "decide", "query", "client", "consumer", "log", "cluster", "sandbox",
    "registry", "server", "cli",
];
const LAST_PURE_MODULE: &str = "query";

const IMPURE: [&str; 22] = [
    "async_nats",
    "axum",
    "fastrand",
    "getrandom",
    "hyper",
    "jiff::Timestamp::now",
    "notify",
    "redb",
    "reqwest",
    "rustix",
    "std::env",
    "std::fs",
    "std::io::stdin",
    "std::net",
    "std::os",
    "std::process",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "tempfile",
    "tokio",
    "walkdir",
];

/// With these an edge could read around a `Reader`, or keep a rule about rights of its own.
const CLOSED_TO_EDGES: [&str; 2] = ["crate::state", "crate::model::Permission"];

type Tokens = Peekable<token_stream::IntoIter>;

fn is_punctuation(token: Option<&TokenTree>, character: char) -> bool {
    matches!(token, Some(TokenTree::Punct(it)) if it.as_char() == character)
}

/// Takes a `::`, if one comes next.
fn take_separator(tokens: &mut Tokens) -> bool {
    let mut take_colon = || tokens.next_if(|token| is_punctuation(Some(token), ':')).is_some();
    take_colon() && take_colon()
}

/// Every path in `stream`, each starting with `prefix`. A path with braces gives one for each item in them.
fn collect_paths(stream: TokenStream, prefix: &str, paths: &mut Vec<String>) {
    let mut tokens = stream.into_iter().peekable();
    let mut is_imported = !prefix.is_empty();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Ident(word) if word == "use" => is_imported = true,
            TokenTree::Group(group) => collect_paths(group.stream(), prefix, paths),
            TokenTree::Ident(word) => {
                let mut path = format!("{prefix}{word}");
                let mut has_braces = false;
                while take_separator(&mut tokens) {
                    match tokens.next() {
                        Some(TokenTree::Group(items)) => {
                            has_braces = true;
                            collect_paths(items.stream(), &format!("{path}::"), paths);
                        }
                        Some(segment) => path += &format!("::{segment}"),
                        None => {}
                    }
                }
                // A word by itself is a variable or the like, unless it is imported.
                if !has_braces && (is_imported || path.contains("::")) {
                    paths.push(path.trim_end_matches("::self").trim_end_matches("::*").into());
                }
                is_imported = !prefix.is_empty();
            }
            _ => {}
        }
    }
}

/// The paths that the module names, with those inside the crate starting at `crate`.
fn paths_in(module: &str, source: &str) -> Vec<String> {
    let mut paths = Vec::new();
    collect_paths(source.parse().unwrap(), "", &mut paths);
    let absolute = |path: String| {
        let mut from = format!("crate::{module}");
        let mut rest = path.as_str();
        while let Some(shorter) = rest.strip_prefix("super::") {
            from.truncate(from.rfind("::").unwrap());
            rest = shorter;
        }
        if rest == path { path } else { format!("{from}::{rest}") }
    };
    paths.into_iter().map(absolute).collect()
}

/// Whether `path` is `banned`, lies in it, or is a module that would give it under another name.
fn reaches(path: &str, banned: &str) -> bool {
    let lies_in = |inner: &str, outer: &str| inner == outer || inner.starts_with(&format!("{outer}::"));
    let is_module = path.rsplit("::").next().unwrap().starts_with(char::is_lowercase);
    lies_in(path, banned) || (is_module && lies_in(banned, path))
}

fn faults(module: &str, source: &str) -> Vec<String> {
    let rank_of = |name: &str| MODULES.iter().position(|known| *known == name).expect("each module is in `MODULES`");
    let top = module.split("::").next().unwrap();
    let mut banned: Vec<String> = MODULES[rank_of(top) + 1..].iter().map(|later| format!("crate::{later}")).collect();
    if rank_of(top) <= rank_of(LAST_PURE_MODULE) {
        banned.extend(IMPURE.map(String::from));
    }
    if top == "server" {
        banned.extend(CLOSED_TO_EDGES.map(String::from));
    }
    let paths = paths_in(module, source).into_iter();
    let refused = paths.filter(|path| banned.iter().any(|banned| reaches(path, banned)));
    refused.map(|path| format!("{module} uses {path}")).collect()
}

/// The text of each module below the crate's root.
fn sources() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        if let Some(path) = path.strip_suffix(".rs").filter(|path| !["lib", "main"].contains(path)) {
            let module = path.trim_end_matches("/mod").replace('/', "::");
            sources.insert(module, std::fs::read_to_string(entry.path()).unwrap());
        }
    }
    sources
}

#[test]
fn imports_point_one_way_and_the_core_is_pure() {
    let faults: Vec<String> = sources().iter().flat_map(|(module, source)| faults(module, source)).collect();
    assert_eq!(faults, Vec::<String>::new());
}

#[test]
fn no_parts_of_the_server_import_each_other_in_a_circle() {
    let part_of = |path: &str| Some(path.strip_prefix("crate::server::")?.split("::").next()?.to_owned());
    let mut imports = BTreeSet::new();
    for (module, source) in sources() {
        let Some(part) = part_of(&format!("crate::{module}")) else { continue };
        let others = paths_in(&module, &source).into_iter().filter_map(|path| part_of(&path));
        imports.extend(others.filter(|other| *other != part).map(|other| (part.clone(), other)));
    }
    assert!(!imports.is_empty());
    // An import of a part that imports nothing is in no circle. What cannot be removed in this way leads into one.
    while let Some(harmless) = imports.iter().find(|(_, used)| imports.iter().all(|(user, _)| user != used)).cloned() {
        imports.remove(&harmless);
    }
    assert_eq!(imports, BTreeSet::new());
}

#[test]
fn the_check_sees_each_way_to_write_an_import() {
    for (module, source) in [
        ("decide::save", "use std::{fs};"),
        ("decide::save", "use std::{fmt, time::{Duration, Instant}};"),
        ("decide::save", "use std::time::{self};"),
        ("decide::save", "use std as standard;"),
        ("decide::save", "use std::*;"),
        ("decide::save", "fn f() { format!(\"{:?}\", ::std :: env::args()); }"),
        ("decide::save", "fn f(sender: tokio::sync::Mutex<u8>) {}"),
        ("decide::save", "use super::super::{log::Log};"),
        ("model", "use crate::{api::Render};"),
        ("server::http", "use crate::model::{Name, Permission};"),
        ("server::http", "use crate::state::State;"),
    ] {
        assert_eq!(faults(module, source).len(), 1, "{source}");
    }
    let harmless = "use std::{fmt, time::Duration}; use crate::model::Name; // std::fs";
    assert_eq!(faults("decide::save", harmless), Vec::<String>::new());
}
