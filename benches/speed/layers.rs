//! Rendering through every level, beside the same answer from prompts with no layers.

use reqwest::Method;
use serde_json::{Value, json};

use crate::prompts::{self, ASSISTANT, COUNT, name};
use crate::report::{Goal, Row};
use crate::servers::{Core, Daemon};
use crate::wrk::{self, Load};
use crate::{Bench, Result};

const LANGUAGES: [&str; 5] = ["French", "German", "Polish", "Korean", "Danish"];

/// The parts that layers change all say `word`, which is as long in the base as in a layer.
fn base(number: usize, word: &str, language: &str) -> Value {
    let mut sections = ["server", "project", "agent"].map(|level| section(level, word)).to_vec();
    sections.push(json!({"name": "main", "content": format!("{number:03}\n{ASSISTANT}Answer in {{{{ language }}}}.")}));
    sections.push(json!({"name": "notes", "content": notes(0), "overridable": ["user"]}));
    json!({
        "system": sections,
        "settings": {"language": {"value": language, "overridable": ["user"]}},
        "tools": [{"name": "search", "description": word, "input_schema": {"type": "object"}}],
    })
}

fn section(level: &str, word: &str) -> Value {
    json!({"name": level, "content": format!("The {level} rules are {word}.")})
}

fn notes(user: usize) -> String {
    format!("This user follows the project numbered {user:06}.")
}

fn language(user: usize) -> Value {
    // The users of one prompt are `COUNT` apart, and should not all pick the same one.
    json!({"settings": {"language": {"value": LANGUAGES[(user + user / COUNT) % LANGUAGES.len()]}}})
}

fn own_text(user: usize) -> Value {
    json!({"system": [{"name": "notes", "content": notes(user)}], "settings": language(0)["settings"]})
}

fn layer(name: &str, scope: &str, content: Value) -> Value {
    json!({"name": name, "scope": scope, "content": content, "labels": ["stable"]})
}

/// `count` requests, each for another pair of prompt and user.
async fn measure(bench: &Bench, case: &str, count: usize, of_user: fn(usize) -> Value) -> Result<[Row; 2]> {
    let daemon = Daemon::start(Core::Server, &[]).await?;
    let flat = |number| format!("flat/{}", name(number));
    prompts::publish(&daemon, |number| base(number, "old", "Arabic")).await?;
    let flats = (0..COUNT).map(|number| prompts::save(&flat(number), base(number, "new", LANGUAGES[0])));
    let shared = (0..COUNT).flat_map(|number| {
        let own = |scope, level| layer(&name(number), scope, json!({"system": [section(level, "new")]}));
        let tool = layer(&name(number), "project:p/agent:a/tool:search", json!({"tools": [{"description": "new"}]}));
        [own("server", "server"), own("project:p", "project"), own("project:p/agent:a", "agent"), tool]
    });
    let users = (0..count).map(|user| layer(&name(user), &format!("user:u{user}"), of_user(user)));
    prompts::save_all(&daemon, flats.chain(shared).chain(users)).await?;

    let layered = |user| {
        let scopes = json!({"project": "p", "agent": "a", "user": format!("u{user}")});
        json!({"ref": name(user), "variables": prompts::variables(), "scopes": scopes})
    };
    let ours = daemon.post("render", &layered(0)).await?;
    let theirs = daemon.post("render", &prompts::render(&flat(0))).await?;
    if ["system", "tools"].iter().any(|field| ours[field] != theirs[field]) {
        return Err("the layered and the flat prompt render differently".into());
    }
    let requests =
        [wrk::renders((0..count).map(layered)), wrk::renders((0..COUNT).map(|it| prompts::render(&flat(it))))];
    let loads = requests.each_ref().map(|requests| Load { url: &daemon.url, token: &daemon.token, requests });
    let [ours, theirs] = wrk::compare(bench, loads).await?;

    let metrics = daemon.api.send(daemon.api.request(Method::GET, &["metrics"])).await?.text().await?;
    let cached = metrics.lines().find_map(|line| line.strip_prefix("promptd_plan_cache_bytes "));
    let cached: f64 = cached.ok_or("/metrics does not have the plan cache")?.parse()?;
    Ok([
        Row::new(format!("All layers, {count} users, {case}"), ours, "/s")
            .beside("no layers", theirs)
            .goal(Goal::RatioAtLeast(0.8)),
        Row::new("  plan cache after that", cached / f64::from(1 << 20), "MiB"),
    ])
}

pub async fn render(bench: &Bench) -> Result<Vec<Row>> {
    let many = bench.size(100_000, 500);
    let mut rows = Vec::from(measure(bench, "a language each", COUNT, language).await?);
    rows.extend(measure(bench, "a language each", many, language).await?);
    rows.extend(measure(bench, "own text each", many, own_text).await?);
    Ok(rows)
}
