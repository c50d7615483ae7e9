//! The benchmark of a cluster, all on this machine. Start it with `scripts/bench cluster`.
#![allow(dead_code, reason = "it uses only some of the other benchmark's parts")]

mod cases;
mod cluster;
#[path = "../speed/etcd.rs"]
mod etcd;
#[path = "../speed/prompts.rs"]
mod prompts;
#[path = "../speed/report.rs"]
mod report;
#[path = "../speed/servers.rs"]
mod servers;
#[path = "../speed/writes.rs"]
mod writes;

use cluster::{Cluster, Syncs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Bench {
    quick: bool,
}

impl Bench {
    fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }

    fn rounds(&self) -> usize {
        self.size(3, 1)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let (bench, mut rows) = (Bench { quick: std::env::args().any(|argument| argument == "--quick") }, Vec::new());
    for syncs in [Syncs::Default, Syncs::Always] {
        let cluster = Cluster::start(syncs).await?;
        rows.extend(cases::promotions(&bench, &cluster).await?);
        rows.push(cases::saves(&bench, &cluster).await?);
    }
    report::print(&rows);
    Ok(())
}
