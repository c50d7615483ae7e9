//! The daemon's edges. Each part owns its state and its routes, and this file puts them together.
//!
//! No edge holds a rule or sees the state. It asks a `Reader`, or hands commands to the `Registry`.

mod catalogue;
pub mod compat;
mod console;
mod consumers;
mod editor;
mod feed;
pub mod http;
mod loader;
pub mod mcp;
mod models;
mod monitor;
pub mod nats;
pub mod providers;
mod reads;
pub mod renderer;
mod run;
mod sessions;
pub mod watch;
mod webhooks;
mod writes;

use std::sync::Arc;

use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::api::Nothing;
use crate::model::Result;
use crate::registry::Registry;
use consumers::ConsumerService;
use editor::Editor;
use http::{Json, Parts, Query, Routes};
use loader::Loader;
use models::ModelCaller;
use renderer::Renderer;
use webhooks::WebhookService;

pub struct Server {
    parts: Arc<Parts>,
}

impl Server {
    pub fn new(registry: &Arc<Registry>, settings: &providers::Settings) -> Self {
        let models = Arc::new(ModelCaller::new(registry, settings));
        let renderer = Arc::new(Renderer::new(registry, &models));
        let editor = Arc::new(Editor::new(registry));
        let consumers = Arc::new(ConsumerService::new(registry, &renderer));
        let webhooks = Arc::new(WebhookService::new(registry));
        let parts = Parts::new(registry)
            .with(monitor::Monitor::new(registry, &renderer, &consumers, &webhooks).into())
            .with(mcp::Services::new(registry, &renderer, &editor).into())
            .with(Loader::new(registry).into())
            .with(sessions::SignInCodes::new(registry).into())
            .with(reads::Searcher::new(registry).into())
            .with(renderer)
            .with(editor)
            .with(consumers)
            .with(webhooks);
        Self { parts: Arc::new(parts) }
    }

    /// Serves until `stop`, then lets requests in flight finish.
    pub fn serve_http(&self, listener: http::Listener, stop: CancellationToken) -> impl Future<Output = ()> + use<> {
        http::serve(listener, routes(stop), self.parts.clone())
    }

    /// See `nats::start`.
    pub fn start_nats(&self, settings: &nats::Settings, stop: &CancellationToken) -> Result<Option<JoinHandle<()>>> {
        nats::start(self.parts.get(), self.parts.get::<monitor::Monitor>().nats.clone(), settings, stop)
    }

    /// Loads the deployment defaults and the watched files, and goes on following those until `stop`.
    pub async fn start_sources(&self, settings: &watch::Settings, stop: &CancellationToken) -> Result<()> {
        let loader = self.parts.get::<Loader>();
        if let Err(error) = loader.load_defaults(None).await {
            tracing::error!(%error, "the deployment defaults could not be loaded");
        }
        watch::start(loader, settings, stop).await
    }

    pub fn start_webhooks(&self, stop: &CancellationToken) {
        self.parts.get::<WebhookService>().start(stop);
    }
}

fn routes(stop: CancellationToken) -> Routes {
    let mut routes = Routes::new(stop);
    for add in [
        reads::add,
        renderer::add,
        writes::add,
        editor::add,
        loader::add,
        catalogue::add,
        run::add,
        feed::add,
        consumers::add,
        webhooks::add,
        sessions::add,
        monitor::add,
        console::add,
        mcp::add,
        compat::imbi::add,
        compat::sections::add,
        compat::langfuse::add,
    ] {
        add(&mut routes);
        routes.errors = http::ErrorStyle::PROBLEMS;
    }
    routes.add("GET /openapi.json", "This description", |_, _, Query(Nothing {})| async { Ok(Json(openapi())) });
    routes
}

pub fn openapi() -> Value {
    routes(CancellationToken::new()).into_description()
}
