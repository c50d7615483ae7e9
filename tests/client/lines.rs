//! Each line in is a JSON list of render requests, which are read in one turn. Each line out lists their answers.

use promptd::api::Render;
use promptd::consumer::{Client, Options};
use promptd::model::Result;
use serde_json::json;

#[tokio::main]
async fn main() -> Result<()> {
    let client = Client::new(Options::from_env("lines"))?;
    for line in std::io::stdin().lines() {
        let requests: Vec<Render> = serde_json::from_str(&line.expect("a line")).expect("a list of requests");
        let turn = client.turn();
        let mut answers = Vec::new();
        for request in requests {
            answers.push(match turn.render(request).await {
                Ok(served) => json!(served.rendered),
                Err(error) => json!({"code": error.code}),
            });
            // Long enough for a promotion to land in the middle of the turn.
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
        println!("{}", json!(answers));
    }
    client.close().await;
    Ok(())
}
