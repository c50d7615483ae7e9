//! MLflow and Phoenix on SQLite, with the same 200 prompts. `scripts/bench` installs them.

use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;

use serde_json::{Value, json};

use crate::prompts::{self, COUNT, text};
use crate::report::Row;
use crate::servers::{Core, Daemon, Server, command, folder, free_address, plain_client};
use crate::wrk::{self, Load};
use crate::{Bench, Result, reads, writes};

#[derive(Clone, Copy, Debug)]
enum Product {
    MLflow,
    Phoenix,
}

struct Peer {
    product: Product,
    url: String,
    http: reqwest::Client,
}

fn program(name: &str) -> String {
    PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), ".tools", name, "bin", name]).to_string_lossy().into()
}

fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap_or_default()
}

impl Peer {
    /// With telemetry and outside fetches off. MLflow has one worker and no job runner, to suit two cores.
    async fn start(product: Product) -> Result<(Server, Self)> {
        let address = free_address()?;
        let folder = folder()?;
        let url = format!("http://{address}");
        let (mut start, probe);
        match product {
            Product::MLflow => {
                start = command(&program("mlflow"), Core::Any)?;
                probe = "/health";
                start.args(["server", "--host", "127.0.0.1", "--port", port(&address), "--workers", "1"]);
                start.args(["--backend-store-uri", "sqlite:///mlflow.db", "--uvicorn-opts=--no-access-log"]);
                start.envs([("MLFLOW_DISABLE_TELEMETRY", "true"), ("MLFLOW_MODEL_CATALOG_URI", "")]);
                start.env("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false");
            }
            Product::Phoenix => {
                start = command(&program("phoenix"), Core::Any)?;
                probe = "/v1/prompts?limit=1";
                start.arg("serve").envs([("PHOENIX_HOST", "127.0.0.1"), ("PHOENIX_PORT", port(&address))]);
                start.env("PHOENIX_GRPC_PORT", port(&free_address()?)).env("PHOENIX_WORKING_DIR", folder.path());
                start.envs([("PHOENIX_TELEMETRY_ENABLED", "false"), ("PHOENIX_ALLOW_EXTERNAL_RESOURCES", "false")]);
                start.env("PHOENIX_DISABLE_AGENT_ASSISTANT", "true");
            }
        }
        start.env("DO_NOT_TRACK", "true").env("HOME", folder.path());
        let server = Server::start(start, folder, format!("{url}{probe}")).await?;
        Ok((server, Self { product, http: plain_client(&url)?, url }))
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value> {
        let answer = self.http.post(format!("{}{path}", self.url)).json(&body).send().await?.error_for_status()?;
        Ok(serde_json::from_slice(&answer.bytes().await?).unwrap_or_default())
    }

    async fn save(&self, number: usize) -> Result<Value> {
        let name = format!("p{}", number % COUNT);
        let text = text(number);
        match self.product {
            Product::MLflow => {
                let tags = [("mlflow.prompt.is_prompt", "true"), ("mlflow.prompt.text", &text)];
                let tags = tags.map(|(key, value)| json!({"key": key, "value": value}));
                let version = json!({"name": name, "source": "dummy-source", "tags": tags});
                self.post("/api/2.0/mlflow/model-versions/create", version).await
            }
            Product::Phoenix => {
                let version = json!({
                    "model_provider": "OPENAI", "model_name": "any", "template_type": "CHAT", "template_format": "MUSTACHE",
                    "template": {"type": "chat", "messages": [{"role": "user", "content": text}]},
                    "invocation_parameters": {"type": "openai", "openai": {}},
                });
                self.post("/v1/prompts", json!({"prompt": {"name": name}, "version": version})).await
            }
        }
    }

    /// Creates a labelled prompt, and gives the request that fetches it.
    async fn publish(&self, number: usize) -> Result<String> {
        let name = format!("p{number}");
        match self.product {
            Product::MLflow => {
                let tags = json!([{"key": "mlflow.prompt.is_prompt", "value": "true"}]);
                self.post("/api/2.0/mlflow/registered-models/create", json!({"name": name, "tags": tags})).await?;
                self.save(number).await?;
                let alias = json!({"name": name, "alias": "stable", "version": "1"});
                self.post("/api/2.0/mlflow/registered-models/alias", alias).await?;
                Ok(format!("/api/2.0/mlflow/registered-models/alias?name={name}&alias=stable\t\n"))
            }
            Product::Phoenix => {
                let saved = self.save(number).await?;
                let id = saved["data"]["id"].as_str().ok_or("the version has no id")?;
                self.post(&format!("/v1/prompt_versions/{id}/tags"), json!({"name": "stable"})).await?;
                Ok(format!("/v1/prompts/{name}/tags/stable\t\n"))
            }
        }
    }
}

pub async fn compare(bench: &Bench) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (product, label) in [(Product::MLflow, "MLflow"), (Product::Phoenix, "Phoenix")] {
        let (mut server, peer) = Peer::start(product).await?;
        let mut daemon = Daemon::start(Core::Any, &[]).await?;
        prompts::publish(&daemon, |number| json!({"system": text(number)})).await?;
        let mut fetches = String::new();
        for number in 0..COUNT {
            fetches += &peer.publish(number).await?;
        }
        rows.push(Row::new("Restart", daemon.server.restart().await?, "ms").beside(label, server.restart().await?));
        rows.push(Row::new("Idle memory", daemon.server.mebibytes()?, "MiB").beside(label, server.mebibytes()?));

        let savers = (0..32).map(|_| daemon.connect()).collect::<Result<Vec<_>>>()?;
        let saved = AtomicUsize::new(COUNT);
        let peers = [&peer; 32];
        let ours = writes::rate(bench, &savers, &saved, writes::save).await?;
        let theirs = writes::rate(bench, &peers, &saved, async |peer, number| peer.save(number).await.map(drop));
        rows.push(Row::new("Save, 4 KB, 32 clients", ours, "/s").beside(label, theirs.await?));

        daemon.server.pin().await?;
        server.pin().await?;
        let ours = Load { url: &daemon.url, token: &daemon.token, requests: &reads::resolves() };
        let [ours, theirs] =
            wrk::compare(bench, [ours, Load { url: &peer.url, token: "", requests: &fetches }]).await?;
        rows.push(Row::new("Fetch by label, 4 KB", ours, "/s").beside(label, theirs));
    }
    Ok(rows)
}
