//! Three nodes on three NATS servers.

use std::fmt;

use futures_util::future::try_join_all;
use promptd::consumer::transport::Remote;

use crate::Result;
use crate::servers::{Core, Server, command, folder, free_address, promptd};

const SIZE: usize = 3;
const NATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/nats/nats-server");
const TOKEN: &str = "the-admin-token-of-a-benchmark";

/// When NATS syncs its files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syncs {
    Default,
    Always,
}

impl fmt::Display for Syncs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Always { "sync always" } else { "default sync" })
    }
}

pub struct Cluster {
    pub syncs: Syncs,
    urls: Vec<String>,
    _running: Vec<Server>,
}

fn addresses() -> Result<Vec<String>> {
    (0..SIZE).map(|_| free_address()).collect()
}

async fn nats(index: usize, address: &str, routes: &[String], syncs: Syncs) -> Result<Server> {
    let folder = folder()?;
    let monitor = free_address()?;
    let route = &routes[index];
    let routes: Vec<_> = routes.iter().map(|route| format!("nats://{route}")).collect();
    let sync = if syncs == Syncs::Always { ", sync_interval: always" } else { "" };
    let settings = format!(
        "server_name: nats-{index}, listen: {address}, http: {monitor}
        jetstream {{ store_dir: store{sync} }}
        cluster {{ name: bench, listen: {route}, routes: {routes:?} }}"
    );
    std::fs::write(folder.path().join("nats.conf"), settings)?;
    let mut command = command(NATS, Core::Any)?;
    command.args(["-c", "nats.conf"]);
    Server::start(command, folder, format!("http://{monitor}/healthz")).await
}

async fn node(address: &str, nats: &str) -> Result<Server> {
    let mut command = promptd(Core::Any)?;
    command.args(["serve", "--data", "data", "--listen", address, "--cluster", "--nats", nats]);
    command.env("PROMPTD_ADMIN_TOKEN", TOKEN);
    Server::start(command, folder()?, format!("http://{address}/readyz")).await
}

impl Cluster {
    pub async fn start(syncs: Syncs) -> Result<Self> {
        let servers = addresses()?;
        let routes = addresses()?;
        let nodes = addresses()?;
        let mut running = try_join_all((0..SIZE).map(|index| nats(index, &servers[index], &routes, syncs))).await?;
        // Each node has a server of its own, as when each pair shares a machine.
        running.extend(try_join_all(nodes.iter().zip(&servers).map(|(address, nats)| node(address, nats))).await?);
        Ok(Self { syncs, urls: nodes.iter().map(|address| format!("http://{address}")).collect(), _running: running })
    }

    /// Clients with connections of their own, spread over the nodes.
    pub fn clients(&self, count: usize) -> Result<Vec<Remote>> {
        self.urls.iter().cycle().take(count).map(|url| Ok(Remote::new(url, TOKEN)?)).collect()
    }

    pub fn one_client_each(&self) -> Result<Vec<Remote>> {
        self.clients(SIZE)
    }
}
