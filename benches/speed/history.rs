//! A long history: `scripts/bench history`, or with `--quick` a short one.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use promptd::api::Resolve;
use promptd::log::{Batch, Folder, Log, Sealed};
use promptd::model::{
    At, Caller, Commit, Content, Digest, Event, FORMAT, Label, Name, Packed, PromptId, Reference, ScopeId, Time,
};
use promptd::registry::Registry;
use promptd::{render, sandbox};
use serde_json::{Value, json};

const PROMPTS: u64 = 5_000;
const COMMITS_PER_SYNC: usize = 10_000;
const EDITED_BYTES: usize = 600;

fn name(prompt: u64) -> Name {
    format!("team/prompt-{prompt}").parse().unwrap()
}

/// Each commit rewrites one of a prompt's two sections, with a reason, and moves its label.
fn build(folder: &Folder, commits: u64) {
    let (log, mut batch, mut head) = (Log::open(folder).unwrap(), Batch::default(), Digest::default());
    let mut random = fastrand::Rng::with_seed(1);
    for revision in 1..=commits {
        let (number, before) = ((revision - 1) % PROMPTS, ((revision - 1) / PROMPTS) as u32);
        let edited: String = std::iter::repeat_with(|| random.lowercase()).take(EDITED_BYTES).collect();
        let kept = format!("You answer for prompt {number}. ").repeat(20);
        let system = json!([{"name": "kept", "content": kept}, {"name": "edited", "content": edited}]);
        let content: Content = serde_json::from_value(json!({"syntax": "plain", "system": system})).unwrap();
        let (packed, facts) = (Packed::new(&content).unwrap(), render::analyse(&content).unwrap().facts(&content));

        let (prompt, scope, version) = (PromptId(number as u32), ScopeId(0), before + 1);
        let (parent, label, to) = ((before > 0).then_some(before), Label::default(), Some(version));
        let (split, rollback, approved, undo, request, git) = Default::default();
        let mut events = Vec::from_iter((before == 0).then(|| Event::PromptCreated { prompt, name: name(number) }));
        events.push(Event::VersionSaved { prompt, scope, version, parent, content: packed.manifest, facts });
        events.push(Event::LabelMoved { prompt, scope, label, from: parent, to, split, rollback, approved, undo });
        batch.blobs.extend(&packed.blobs);
        let (reason, actor) = (Some(batch.blobs.put(format!("edit number {revision}"))), Caller::system().actor);
        let millis = revision as i64;
        let commit = Commit { format: FORMAT, revision, previous: head, millis, actor, reason, request, git, events };
        let sealed = Sealed::new(commit);
        head = sealed.hash;
        batch.commits.push(sealed);
        if batch.commits.len() == COMMITS_PER_SYNC || revision == commits {
            log.append(&std::mem::take(&mut batch), Time(millis)).unwrap();
        }
    }
}

fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Runs the real binary. Its rate is of the commits and texts that it reports, which is less than the file.
fn time_tool(tool: &str, data: &Path, file: Option<&Path>) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_promptd"));
    command.args([tool, "--json", "--data"]).arg(data).args(file).stdout(Stdio::piped());
    let (started, mut child, mut peak) = (Instant::now(), command.spawn().unwrap(), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak = peak_megabytes(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    let seconds = started.elapsed().as_secs_f64();
    let answer: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).expect("the tool succeeds");
    let megabytes = answer["bytes"].as_f64().unwrap() / 1e6;
    println!("{tool}: {megabytes:.0} MB in {seconds:.2} s, {:.0} MB/s, peak memory {peak:.0} MB", megabytes / seconds);
}

/// No version is read twice, so none comes from a cache of the daemon's. The two kinds of read take turns at
/// going first, since the first one brings the shared section's page into memory.
fn time_reads(registry: &Registry) {
    let (call, mut random) = (registry.call_as(Caller::system()), fastrand::Rng::with_seed(2));
    let mut times = [Vec::new(), Vec::new()];
    for prompt in 0..PROMPTS {
        let past = At::Revision(random.u64(PROMPTS..=call.state.revision - PROMPTS));
        for kind in [prompt % 2, 1 - prompt % 2] {
            let request = Resolve { at: (kind == 1).then_some(past), ..Reference::from(name(prompt)).into() };
            let started = Instant::now();
            registry.resolve_prepared(&call, &request).unwrap();
            times[kind as usize].push(started.elapsed());
        }
    }
    let [present, past] = times.map(|mut times| *times.select_nth_unstable(PROMPTS as usize / 2).1);
    let ratio = past.div_duration_f64(present);
    println!("uncached resolve, median of {PROMPTS}: present {present:.1?}, past {past:.1?}, ratio {ratio:.2}");
}

#[tokio::main]
async fn main() {
    let commits = if std::env::args().any(|argument| argument == "--quick") { 20_000 } else { 1_000_000 };
    let temporary = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (data, backup) = (temporary.path().join("data"), temporary.path().join("backup"));
    let folder = Folder::lock(&data).unwrap();
    build(&folder, commits);
    println!("{commits} commits, in a file of {} MB", folder.log_path().metadata().unwrap().len() / 1_000_000);

    time_tool("verify", &data, None);
    time_tool("backup", &data, Some(&backup));
    time_tool("restore", &temporary.path().join("restored"), Some(&backup));

    let (workers, started) = (sandbox::Settings { render_in_process: true, ..Default::default() }, Instant::now());
    let registry = Registry::open(folder, &workers, &Default::default()).unwrap();
    let (took, peak) = (started.elapsed(), peak_megabytes(std::process::id()).unwrap());
    println!("start-up: {took:.2?}, peak memory {peak:.0} MB");
    time_reads(&registry);
}
