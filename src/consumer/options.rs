//! How a client is set up.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone)]
pub struct Options {
    /// Of the application, as `promptd consumers` shows it.
    pub name: String,
    /// The daemon's address, or those of a cluster's nodes joined by commas.
    pub url: String,
    pub token: String,
    /// A PEM file of the authorities to trust for an `https` address, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The folder for the copy on disk. With none, a restart during an outage starts empty.
    pub cache: Option<PathBuf>,
    /// The longest that a read waits for the daemon.
    pub timeout: Duration,
    /// Hear of changes through NATS, instead of keeping a connection to the daemon open.
    pub nats: Option<Nats>,
}

#[derive(Clone)]
pub struct Nats {
    /// One address, or several joined by commas.
    pub servers: String,
    /// The daemon's `--nats-prefix`.
    pub prefix: String,
    /// How to log in.
    pub connect: async_nats::ConnectOptions,
}

/// An environment variable, unless it is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `PROMPTD_CACHE`, or else `promptd` among the user's caches.
pub fn cache_folder() -> Option<PathBuf> {
    let caches =
        || variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    variable("PROMPTD_CACHE").map(PathBuf::from).or_else(|| Some(caches()?.join("promptd")))
}

impl Options {
    /// From `PROMPTD_URL`, `PROMPTD_TOKEN`, `PROMPTD_CA_FILE` and `PROMPTD_CACHE`.
    pub fn from_env(name: &str) -> Self {
        Self {
            name: name.into(),
            url: variable("PROMPTD_URL").unwrap_or_else(|| "http://127.0.0.1:7420".into()),
            token: variable("PROMPTD_TOKEN").unwrap_or_default(),
            ca_file: variable("PROMPTD_CA_FILE").map(PathBuf::from),
            cache: cache_folder(),
            timeout: Duration::from_secs(2),
            nats: None,
        }
    }
}

impl Nats {
    pub fn new(servers: &str) -> Self {
        Self { servers: servers.into(), prefix: "promptd".into(), connect: async_nats::ConnectOptions::new() }
    }
}
