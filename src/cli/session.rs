//! What every command shares: finding the daemon, and printing.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use serde::Serialize;

use super::memory;
use crate::consumer::transport::Remote;
use crate::log::Folder;
use crate::model::{Code, Error, Problem, Result, Warning};

pub const DEFAULT_DATA: &str = "promptd-data";
const DEFAULT_URL: &str = "http://127.0.0.1:7420";

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Session {
    /// The daemon's address, or those of a cluster's nodes joined by commas [default: http://127.0.0.1:7420]
    #[arg(long, env = "PROMPTD_URL", global = true, hide_env_values = true)]
    url: Option<String>,
    /// A PEM file of the authorities to trust for an https address, in place of the system's
    #[arg(long, env = "PROMPTD_CA_FILE", global = true, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Print the answer as JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// The token is never a flag, since other users of a machine can read command lines.
fn given_token() -> Option<String> {
    std::env::var("PROMPTD_TOKEN").ok().filter(|token| !token.is_empty())
}

fn no_token(why: &str) -> Error {
    Error::new(Code::MissingToken, why).hint("set PROMPTD_TOKEN")
}

impl Session {
    /// With neither an address nor a token, this is the local daemon and the admin token of its data folder.
    /// That token is never sent to an address that the user gave.
    pub fn remote(&self) -> Result<Remote> {
        if given_token().is_some() || self.url.is_some() {
            return self.remote_with_own_token();
        }
        let file =
            std::env::var_os("PROMPTD_DATA").map_or(DEFAULT_DATA.into(), PathBuf::from).join(Folder::ADMIN_TOKEN);
        let token = std::fs::read_to_string(&file)
            .map_err(|error| no_token(&format!("no token: cannot read {}: {error}", file.display())))?;
        self.connect(&token)
    }

    /// For a command that must never fall back to the admin token.
    pub fn remote_with_own_token(&self) -> Result<Remote> {
        self.connect(&given_token().ok_or_else(|| no_token("no token was given"))?)
    }

    fn connect(&self, token: &str) -> Result<Remote> {
        let remote = Remote::trusting(self.url.as_deref().unwrap_or(DEFAULT_URL), token, self.ca_file.as_deref())?;
        Ok(memory::resume(remote, !self.json))
    }

    /// Prints `answer` as JSON, or else the lines that `for_people` makes of it.
    pub fn print<T: Serialize>(&self, answer: &T, for_people: impl FnOnce(&T) -> String) {
        let text = if self.json {
            serde_json::to_string_pretty(answer).expect("answers have only string keys")
        } else {
            for_people(answer)
        };
        if !text.is_empty() {
            self.write(&format!("{}\n", text.strip_suffix('\n').unwrap_or(&text)));
        }
    }

    /// Prints `{key: items}`, or else their rows. That there are none is said on standard error.
    pub fn print_list<T: Serialize>(&self, key: &str, items: &[T], for_people: impl FnOnce(&[T]) -> String) {
        if items.is_empty() && !self.json {
            eprintln!("No {key}.");
        }
        self.print(&BTreeMap::from([(key, items)]), |_| for_people(items));
    }

    /// Exact bytes to a file or pipe. A terminal gets nothing that it would obey.
    pub fn write(&self, text: &str) {
        let mut out = std::io::stdout().lock();
        let text = if out.is_terminal() { printable(text) } else { text.into() };
        if let Err(error) = out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
            // A reader such as `head` has seen enough, which is no failure.
            let is_fault = error.kind() != std::io::ErrorKind::BrokenPipe;
            is_fault.then(|| eprintln!("error: cannot write the output: {error}"));
            std::process::exit(is_fault.into());
        }
    }

    /// With `--json` they are in the answer.
    pub fn warn(&self, warnings: &[Warning]) {
        for warning in warnings.iter().filter(|_| !self.json) {
            eprintln!("warning: {}", one_line(&warning.to_string()));
        }
    }

    pub(super) fn report(&self, error: &Error) {
        match self.json {
            true => eprintln!("{}", serde_json::json!(Problem::from(error))),
            false => eprintln!("error: {}", printable(&error.to_string())),
        }
    }
}

/// Users' text with its control characters shown, but for line feeds and tabs.
pub fn printable(text: &str) -> String {
    escaped(text, &['\n', '\t'])
}

/// Users' text for a row of a table or log, which it cannot end.
pub fn one_line(text: &str) -> String {
    escaped(text, &[])
}

fn escaped(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        // Unicode's own line breaks, and the characters that reorder what follows them.
        let moves_text = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (character.is_control() || moves_text) && !kept.contains(&character) {
            shown.extend(character.escape_default())
        } else {
            shown.push(character)
        }
    }
    shown
}
