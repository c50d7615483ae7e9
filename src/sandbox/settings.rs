//! What an operator can change about the workers.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::value_parser;

const DEFAULT: Settings = Settings {
    workers: 2,
    worker_max_renders: 500,
    worker_memory_mb: 256,
    worker_timeout_ms: 2000,
    render_in_process: false,
};

#[derive(Clone, Debug, clap::Args)]
#[group(id = "sandbox")]
pub struct Settings {
    /// How many processes parse and render the Jinja that is not proven bounded
    #[arg(long, env = "PROMPTD_WORKERS", value_name = "COUNT", default_value_t = DEFAULT.workers)]
    #[arg(value_parser = value_parser!(u32).range(1..=256))]
    pub workers: u32,
    /// Replace a worker after this many renders and checks
    #[arg(long, env = "PROMPTD_WORKER_MAX_RENDERS", value_name = "COUNT", default_value_t = DEFAULT.worker_max_renders)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub worker_max_renders: u32,
    /// The memory that a worker may take beyond its size at the start
    #[arg(long, env = "PROMPTD_WORKER_MEMORY_MB", value_name = "MIB", default_value_t = DEFAULT.worker_memory_mb)]
    #[arg(value_parser = value_parser!(u32).range(16..))]
    pub worker_memory_mb: u32,
    /// How long one render may run in a worker
    #[arg(long, env = "PROMPTD_WORKER_TIMEOUT_MS", value_name = "MS", default_value_t = DEFAULT.worker_timeout_ms)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub worker_timeout_ms: u32,
    /// For debugging only: start no workers, so that one bad template can hang or end the daemon
    #[arg(long, env = "PROMPTD_RENDER_IN_PROCESS", value_parser = BoolishValueParser::new())]
    pub render_in_process: bool,
}

impl Default for Settings {
    fn default() -> Self {
        DEFAULT
    }
}

impl Settings {
    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.worker_timeout_ms.into())
    }
}
