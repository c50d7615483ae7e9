//! The benchmark of the clients. `PYTHON` names an interpreter that has the `promptd` and `jinja2` packages.
#![allow(dead_code, reason = "it uses only some of the other benchmark's parts")]

mod cases;
#[path = "../speed/etcd.rs"]
mod etcd;
#[path = "../speed/prompts.rs"]
mod prompts;
#[path = "../speed/report.rs"]
mod report;
#[path = "../speed/servers.rs"]
mod servers;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

struct Bench {
    quick: bool,
}

impl Bench {
    fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let bench = Bench { quick: std::env::args().any(|argument| argument == "--quick") };
    let mut rows = cases::promotion_to_use(&bench).await?;
    rows.extend(cases::many_clients(&bench).await?);
    rows.extend(cases::python(&bench).await?);
    report::print(&rows);
    Ok(())
}
