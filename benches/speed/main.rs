//! The benchmark: promptd beside its peers, in one run. Start it with `scripts/bench`.

mod clients;
mod cluster;
mod etcd;
mod fanout;
mod files;
mod footprint;
mod history;
mod interfaces;
mod layers;
mod nodes;
mod prompts;
mod reads;
mod registries;
mod report;
mod run;
mod scale;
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
    /// Durable saves, beside etcd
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
    /// From a promotion to its use in one client, beside etcd's watch
    Client,
    /// The same in 1,000 clients
    Clients,
    /// Get and render from Python, beside precompiled Jinja2
    Python,
    /// Saves and promotions on three nodes
    Cluster,
    /// Resolves and saves among 100,000 prompts
    Scale,
    /// Starting, verifying, copying and reading a million commits
    History,
    /// One caller's wait through each interface, with a small and a large prompt
    Interfaces,
    /// Beside MLflow and Phoenix
    Registries,
}

#[derive(Parser)]
#[command(name = "scripts/bench")]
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
            Case::Client => clients::promotion_to_use(self).await,
            Case::Clients => clients::many_clients(self).await,
            Case::Python => clients::python(self).await,
            Case::Cluster => cluster::three_nodes(self).await,
            Case::Scale => scale::many_prompts(self).await,
            Case::History => history::long(self).await,
            Case::Interfaces => interfaces::waits(self).await,
            Case::Registries => registries::compare(self).await,
        }
    }

    async fn run(&self, rows: &mut Vec<Row>) -> Result<()> {
        let mut failures = Vec::new();
        for &case in if self.cases.is_empty() { Case::value_variants() } else { &self.cases } {
            eprintln!("{case:?}...");
            match tokio::time::timeout(CASE_LIMIT, Box::pin(self.measure(case))).await? {
                Ok(measured) => rows.extend(measured),
                Err(error) => failures.push(format!("{case:?}: {error}")),
            }
        }
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n").into()) }
    }
}

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let bench = Bench::parse();
    let mut rows = Vec::new();
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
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
