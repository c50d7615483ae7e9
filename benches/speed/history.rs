//! A log of a million commits: the offline tools, the start, and reads of the past.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use promptd::api::Resolve;
use promptd::log::{Batch, Folder, Log, Sealed};
use promptd::model::{
    At, Caller, Commit, Content, Digest, Event, FORMAT, Label, Name, Packed, PromptId, Reference, ScopeId, Time,
};
use promptd::registry::Registry;
use promptd::{render, sandbox};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::report::{Goal, Row, millis_since, percentile};
use crate::servers::{Core, Daemon, folder, mebibytes, promptd};
use crate::{Bench, Result};

const PROMPTS: u64 = 5_000;
const COMMITS_PER_SYNC: usize = 10_000;
const EDITED_BYTES: usize = 600;

fn name(prompt: u64) -> Name {
    format!("team/prompt-{prompt}").parse().unwrap()
}

/// Each commit rewrites one of a prompt's two sections, with a reason, and moves its label.
fn build(folder: &Folder, commits: u64) {
    let log = Log::open(folder).unwrap();
    let mut batch = Batch::default();
    let mut head = Digest::default();
    let mut random = fastrand::Rng::with_seed(1);
    for revision in 1..=commits {
        let number = (revision - 1) % PROMPTS;
        let before = ((revision - 1) / PROMPTS) as u32;
        let edited: String = std::iter::repeat_with(|| random.lowercase()).take(EDITED_BYTES).collect();
        let kept = format!("You answer for prompt {number}. ").repeat(20);
        let system = json!([{"name": "kept", "content": kept}, {"name": "edited", "content": edited}]);
        let content: Content = serde_json::from_value(json!({"syntax": "plain", "system": system})).unwrap();
        let packed = Packed::new(&content).unwrap();
        let facts = render::analyse(&content).unwrap().facts(&content);

        let prompt = PromptId(number as u32);
        let scope = ScopeId(0);
        let version = before + 1;
        let parent = (before > 0).then_some(before);
        let label = Label::default();
        let to = Some(version);

        let mut events =
            Vec::from_iter((before == 0).then(|| Event::PromptCreated { prompt, name: name(number), owner: None }));
        events.push(Event::VersionSaved { prompt, scope, version, parent, content: packed.manifest, facts });
        events.push(Event::LabelMoved {
            prompt,
            scope,
            label,
            from: parent,
            to,
            split: None,
            rollback: false,
            approved: false,
            undo: false,
        });
        batch.blobs.extend(&packed.blobs);
        let reason = Some(batch.blobs.put(format!("edit number {revision}")));
        let actor = Caller::system().actor;
        let millis = revision as i64;
        let commit = Commit {
            format: FORMAT,
            revision,
            previous: head,
            millis,
            actor,
            reason,
            request: None,
            git: None,
            events,
        };
        let sealed = Sealed::new(commit);
        head = sealed.hash;
        batch.commits.push(sealed);
        if batch.commits.len() == COMMITS_PER_SYNC || revision == commits {
            log.append(&std::mem::take(&mut batch), Time(millis)).unwrap();
        }
    }
}

/// Its rate is of the commits and texts that it reports, which is less than the file.
async fn time_tool(tool: &str, data: &Path, file: Option<&Path>, goal: Option<Goal>) -> Result<[Row; 2]> {
    let mut command = promptd(Core::Any)?;
    command.args([tool, "--json", "--data"]).arg(data).args(file).stdout(Stdio::piped());
    let started = Instant::now();
    let mut child = command.spawn()?;
    let mut peak = 0.0;
    while child.try_wait()?.is_none() {
        peak = mebibytes(child.id(), "status", "VmHWM:").unwrap_or(peak);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    let answer: Value = serde_json::from_slice(&child.wait_with_output()?.stdout)?;
    let megabytes = answer["bytes"].as_f64().ok_or("the tool failed")? / 1e6;
    let rate = Row::new(format!("`{tool}` of {megabytes:.0} MB"), megabytes / seconds, "MB/s");
    Ok([rate.goal(goal), Row::new("  its peak memory", peak, "MiB")])
}

/// No version is read twice, so none comes from a cache of the daemon's. The two kinds of read take turns at
/// going first, since the first one brings the shared section's page into memory.
fn time_reads(registry: &Registry) -> Result<Row> {
    let call = registry.call_as_system();
    let mut random = fastrand::Rng::with_seed(2);
    let mut times = [Vec::new(), Vec::new()];
    for prompt in 0..PROMPTS {
        let past = At::Revision(random.u64(PROMPTS..=call.revision() - PROMPTS));
        for kind in [prompt % 2, 1 - prompt % 2] {
            let request = Resolve { at: (kind == 1).then_some(past), ..Reference::from(name(prompt)).into() };
            let started = Instant::now();
            serde_json::to_vec(&registry.serving_reader(&call).resolve(&request)?.answer()?)?;
            times[kind as usize].push(millis_since(started) * 1e3);
        }
    }
    let [present, past] = times.map(|mut times| percentile(&mut times, 50));
    let row = Row::new("Uncached read of the past, without HTTP", past, "us");
    Ok(row.beside("the present", present).goal(Goal::Under(2.0 * present)))
}

pub async fn long(bench: &Bench) -> Result<Vec<Row>> {
    let commits = bench.size(1_000_000, 20_000);
    let home = folder()?;
    let mut rows = Vec::new();
    let [data, backup, restored] = ["data", "backup", "restored"].map(|name| home.path().join(name));
    build(&Folder::lock(&data)?, commits as u64);
    let goal = Some(Goal::AtLeast(100.0));
    rows.extend(time_tool("verify", &data, None, goal).await?);
    rows.extend(time_tool("backup", &data, Some(&backup), goal).await?);
    rows.extend(time_tool("restore", &restored, Some(&backup), None).await?);

    let workers = sandbox::Settings { render_in_process: true, ..Default::default() };
    rows.push(time_reads(&Registry::open(Folder::lock(&data)?, None, &workers, None)?)?);

    let mut server = Daemon::start_in(home, Core::Any, &[]).await?.server;
    for (how, signal) in [("a clean stop", Signal::TERM), ("`kill -9`", Signal::KILL)] {
        let case = format!("Start with {commits} commits, after {how}");
        rows.push(Row::new(case, server.restart_after(signal).await?, "ms").goal(Goal::Under(2000.0)));
    }
    rows.push(Row::new("  memory after that", server.mebibytes()?, "MiB"));
    Ok(rows)
}
