//! `promptd serve`: puts the parts together, and takes them down in order.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

use super::DEFAULT_DATA;
use crate::log::Folder;
use crate::model::{Code, Error, Label, Result, Scope};
use crate::registry::Registry;
use crate::server::{Server, http, nats, providers, watch};
use crate::{cluster, sandbox};

const EXPOSED: &str = "listening beyond loopback without TLS: tokens and prompts cross the network in the clear. \
    Set --tls-cert and --tls-key, unless a proxy in front encrypts them";
/// For the last events to reach NATS. What does not is sent after the next start.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Serve {
    /// The folder that holds the log
    #[arg(long, env = "PROMPTD_DATA", default_value = DEFAULT_DATA, value_name = "DIR")]
    data: PathBuf,
    /// How to write logs to standard error [default: text on a terminal, else json]
    #[arg(long, env = "PROMPTD_LOG_FORMAT")]
    log_format: Option<LogFormat>,
    /// Which logs to write: a level, or a filter such as `info,promptd::nats=debug`
    #[arg(long, env = "PROMPTD_LOG", default_value = "info,rmcp=error", value_name = "FILTER")]
    log: String,
    #[command(flatten, next_help_heading = "HTTP")]
    http: http::Settings,
    #[command(flatten, next_help_heading = "Watched files")]
    watch: watch::Settings,
    #[command(flatten, next_help_heading = "NATS")]
    nats: nats::Settings,
    #[command(flatten, next_help_heading = "Cluster")]
    cluster: cluster::Settings,
    #[command(flatten, next_help_heading = "Template workers")]
    workers: sandbox::Settings,
    #[command(flatten, next_help_heading = "Models")]
    providers: providers::Settings,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        self.start_logging()?;
        let stop = stop_on_signal();
        let folder = Folder::lock(&self.data)?;
        let listener = http::Listener::bind(&self.http).await?;

        let address = listener.address;
        let url = listener.url();
        let is_exposed = listener.is_exposed();
        let cluster = nats::cluster(&self.nats, &self.cluster, address.port())?;
        let registry =
            Arc::new(Registry::open(folder, cluster, &self.workers, self.providers.secret_key_file.as_deref())?);
        let server = Server::new(&registry, &self.providers);
        let given_token = std::env::var("PROMPTD_ADMIN_TOKEN").ok().filter(|token| !token.trim().is_empty());

        let stop_nats = CancellationToken::new();
        let mut serving = pin!(server.serve_http(listener, stop.clone()));
        let starting = async {
            registry.join(given_token.as_deref().map(str::trim)).await?;
            let nats = server.start_nats(&self.nats, &stop_nats)?;
            server.start_sources(&self.watch, &stop).await.map(|()| nats)
        };
        // Joining can take long, so a node answers its probes meanwhile.
        let nats = tokio::select! {
            nats = starting => nats?,
            () = &mut serving, if self.cluster.cluster => return Ok(()),
        };
        server.start_webhooks(&stop);
        registry.start_serving();

        tracing::info!(%address, history = registry.history(), revision = registry.revision(), "ready");
        if is_exposed {
            tracing::warn!(%address, "{EXPOSED}");
        }
        self.greet(&registry, &url, is_exposed, given_token.is_some());
        serving.await;

        stop_nats.cancel();
        if let Some(nats) = nats {
            let _ = tokio::time::timeout(FLUSH_TIMEOUT, nats).await;
        }
        tracing::info!("stopped");
        Ok(())
    }

    fn start_logging(&self) -> Result<()> {
        let filter = EnvFilter::try_new(&self.log)
            .map_err(|error| Error::new(Code::InvalidSetting, format!("--log: {error}")))?;
        let is_terminal = std::io::stderr().is_terminal();
        // Reporting a log line that could not be written would panic on the same full disk or closed pipe.
        let logs =
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).log_internal_errors(false);
        match self.log_format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => logs.with_ansi(is_terminal).init(),
            LogFormat::Json => logs.json().flatten_event(true).init(),
        }
        Ok(())
    }

    /// What to try next. It names the token's file, and never the token.
    fn greet(&self, registry: &Registry, url: &str, is_exposed: bool, token_was_given: bool) {
        let quote = |text: &str| match text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', r"'\''")),
        };
        let token_file = quote(&self.data.join(Folder::ADMIN_TOKEN).to_string_lossy());
        let token = match token_was_given {
            true => "$PROMPTD_ADMIN_TOKEN".into(),
            false if self.cluster.cluster && !self.data.join(Folder::ADMIN_TOKEN).exists() => {
                "TOKEN_OF_THE_CLUSTER".into()
            }
            false => format!("$(cat {token_file})"),
        };
        let program = quote(&std::env::args().next().unwrap_or("promptd".into()));
        let served = registry.inspect(|daemon| {
            let mut live = daemon.reader().lines(Scope::default(), "", "").filter(|line| !line.is_archived());
            live.find(|line| line.labelled(&Label::default()).is_ok()).map(|line| line.name().clone())
        });

        // The warning is here too, since a log filter can hide it.
        let mut lines = Vec::from_iter(is_exposed.then(|| format!("WARNING: {EXPOSED}.\n")));
        lines.push(format!("promptd is ready at {url}. In another terminal, try:\n"));
        if token_was_given || self.data.as_os_str() != DEFAULT_DATA || url != format!("http://{}", http::DEFAULT_LISTEN)
        {
            lines.push(format!("  export PROMPTD_URL={url} PROMPTD_TOKEN={token}"));
        }
        if served.is_none() {
            lines.push("  echo 'Hello.' > hello.md".into());
        }
        let commands = match served.map(|name| quote(&name)) {
            Some(name) => ["list".into(), format!("show {name}"), "log".into(), "watch".into()],
            None => [
                "save demo/hello hello.md --label stable".into(),
                "render demo/hello".into(),
                "log".into(),
                "watch".into(),
            ],
        };
        lines.extend(commands.map(|command: String| format!("  {program} {command}")));
        lines.push(format!("\nOr use the web console: {program} open"));
        // Nobody may be reading, and that is no reason to stop.
        let _ = std::io::Write::write_all(&mut std::io::stdout(), format!("{}\n\n", lines.join("\n")).as_bytes());
    }
}

fn stop_on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signal = signal(kind).expect("these signals can be handled");
        let stop = stop.clone();
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    // Tools send this to ask for a reload, and a terminal when it closes. Files and certificates reload by themselves.
    drop(signal(SignalKind::hangup()));
    // Past a file size limit, a write should fail as on a full disk instead of ending the process.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ)));
    stop
}
