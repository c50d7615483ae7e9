//! Request rates, by wrk with 32 connections on a core of its own.

use serde_json::Value;

use crate::report::percentile;
use crate::servers::{Core, command, folder, output};
use crate::{Bench, Result};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/rotate.lua");

/// The requests to send in turn to a server.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub url: &'a str,
    pub token: &'a str,
    /// As `rotate.lua` reads them.
    pub requests: &'a str,
}

pub fn renders(bodies: impl Iterator<Item = Value>) -> String {
    bodies.map(|body| format!("/v1/render\t{body}\n")).collect()
}

async fn rate(load: Load<'_>, seconds: usize) -> Result<f64> {
    let folder = folder()?;
    let file = folder.path().join("requests");
    std::fs::write(&file, load.requests)?;
    let mut wrk = command("wrk", Core::Load)?;
    wrk.args(["-t1", "-c32", &format!("-d{seconds}s"), "--timeout", "10s", "-s", SCRIPT, load.url, "--"]);
    wrk.arg(file).env("TOKEN", load.token);
    let report = output(wrk).await?;
    match report.lines().last().and_then(|line| line.split_once(' ')) {
        Some((rate, "0")) => Ok(rate.parse()?),
        _ => Err(format!("some requests failed:\n{report}").into()),
    }
}

/// The median rate of each, after a warm-up. They take turns, so that a change in the machine's load hits both.
pub async fn compare(bench: &Bench, loads: [Load<'_>; 2]) -> Result<[f64; 2]> {
    let mut rates = [Vec::new(), Vec::new()];
    for round in 0..bench.rounds() {
        for (load, rates) in loads.iter().zip(&mut rates) {
            if round == 0 && !bench.quick {
                rate(*load, 1).await?;
            }
            rates.push(rate(*load, bench.size(4, 1)).await?);
        }
    }
    Ok(rates.map(|mut rates| percentile(&mut rates, 50)))
}
