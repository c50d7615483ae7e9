//! An agent that plans each task and then carries it out, with two prompts that are promoted together.
//!
//!     PROMPTD_TOKEN=... LLM_URL=http://127.0.0.1:11434/v1 LLM_MODEL=llama3 cargo run --example agent
//!
//! It reads one task a line. `LLM_URL` is any server with OpenAI's API, and `LLM_KEY` its key if it needs one.

use std::error::Error;

use promptd::api::Render;
use promptd::consumer::{Answer, Client, Models, Options, Prompt};
use promptd::model::{Context, Driver, Object};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn prompt(reference: &str, packaged: &str) -> Result<Prompt> {
    let mut prompt = Prompt::new(reference, packaged)?;
    prompt.drivers = vec![Driver::Openai, Driver::OpenaiCompatible];
    prompt.model = Some(std::env::var("LLM_MODEL").map_err(|_| "set LLM_MODEL")?);
    Ok(prompt)
}

fn step(variables: Object) -> Render {
    Render { variables, context: Context::Workflow, ..Render::default() }
}

async fn complete(http: &reqwest::Client, url: &str, answer: Answer, task: &str) -> Result<String> {
    answer.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
    let messages = json!([{"role": "system", "content": answer.rendered.system}, {"role": "user", "content": task}]);
    let mut body = json!({"model": answer.model, "messages": messages});
    answer.max_tokens.inspect(|limit| body["max_tokens"] = json!(limit));
    answer.temperature.inspect(|temperature| body["temperature"] = json!(temperature));
    let request = http.post(format!("{url}/chat/completions")).json(&body);
    let request = std::env::var("LLM_KEY").iter().fold(request, |request, key| request.bearer_auth(key));
    let reply: Value = request.send().await?.error_for_status()?.json().await?;
    Ok(reply["choices"][0]["message"]["content"].as_str().ok_or("the model gave no text")?.into())
}

#[tokio::main]
async fn main() -> Result<()> {
    let planner = prompt("agent/plan", "List the steps that the task needs.")?.reference_from("AGENT_PLAN_REF");
    let worker = prompt("agent/act", "Do the task by this plan:\n{{ plan }}")?.reference_from("AGENT_ACT_REF");
    let url = std::env::var("LLM_URL").map_err(|_| "set LLM_URL")?;
    let http = promptd::client::http_client(&url.parse()?).build()?;
    let client = Client::new(Options::from_env("agent"))?;
    let models = Models::default();

    for task in std::io::stdin().lines() {
        // Both prompts come from one revision, even if they are promoted while the model plans.
        let task = task?;
        let turn = client.turn();
        let plan = complete(&http, &url, turn.ask(&planner, step(Object::new()), &models).await?, &task).await?;
        let variables = Object::from_iter([("plan".into(), plan.into())]);
        println!("{}", complete(&http, &url, turn.ask(&worker, step(variables), &models).await?, &task).await?);
    }
    client.close().await;
    Ok(())
}
