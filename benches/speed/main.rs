//! The benchmark: promptd beside nginx and etcd, in one run. Start it with `scripts/bench speed`.

mod etcd;
mod fanout;
mod files;
mod footprint;
mod layers;
mod prompts;
mod reads;
mod report;
mod run;
mod servers;
mod writes;
mod wrk;

use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};

use report::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// No case should come near this. It ends a run that waits on a server which has stopped answering.
const CASE_LIMIT: std::time::Duration = std::time::Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Case {
    /// Fetching by label, beside nginx
    Resolve,
    /// Rendering in process, Jinja and plain, 5 KB and 100 KB
    Render,
    /// Rendering in a worker
    Worker,
    /// Rendering through every layer, also with many user scopes
    Layers,
    /// Durable saves and the start after them, beside etcd
    Saves,
    /// From a promotion to its subscriber, beside etcd's watch
    Fanout,
    /// From saving a watched file to serving it
    Reload,
    /// Pushing a folder
    Push,
    /// A read by the command line
    Cli,
    /// The memory of an idle daemon and worker
    Memory,
    /// What an evaluation adds to its provider's time
    Run,
}

#[derive(Parser)]
#[command(name = "scripts/bench speed")]
struct Bench {
    /// All, if none is named
    cases: Vec<Case>,
    /// Short runs and small counts, to check the benchmark itself
    #[arg(long)]
    quick: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Bench {
    fn size(&self, full: usize, quick: usize) -> usize {
        if self.quick { quick } else { full }
    }

    /// A rate is the median of this many runs.
    fn rounds(&self) -> usize {
        self.size(3, 1)
    }

    async fn measure(&self, case: Case) -> Result<Vec<Row>> {
        match case {
            Case::Resolve => reads::resolve(self).await,
            Case::Render => reads::render(self).await,
            Case::Worker => reads::worker(self).await,
            Case::Layers => layers::render(self).await,
            Case::Saves => writes::saves(self).await,
            Case::Fanout => fanout::promotions(self).await,
            Case::Reload => files::reload(self).await,
            Case::Push => files::push(self).await,
            Case::Cli => footprint::cli(self).await,
            Case::Memory => footprint::memory().await,
            Case::Run => run::overhead(self).await,
        }
    }

    async fn run(&self, rows: &mut Vec<Row>) -> Result<()> {
        for &case in if self.cases.is_empty() { Case::value_variants() } else { &self.cases } {
            eprintln!("{case:?}...");
            rows.extend(tokio::time::timeout(CASE_LIMIT, self.measure(case)).await??);
        }
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let (bench, mut rows) = (Bench::parse(), Vec::new());
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // Dropping a case stops its servers and removes their folders.
    let outcome = tokio::select! {
        outcome = bench.run(&mut rows) => outcome,
        _ = interrupt.recv() => Err("interrupted".into()),
        _ = terminate.recv() => Err("terminated".into()),
    };
    report::print(&rows);
    println!("\nLoad average: {}", std::fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default());
    if bench.quick {
        println!("These are --quick figures, too rough to quote.");
    }
    Ok(outcome.map_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}
