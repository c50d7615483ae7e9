//! One or two versions on many cases, side by side.

use std::io::IsTerminal;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::cases::{Case, decided};
use crate::api::{Evaluate, Ran, Render, Written};
use crate::cli::prompts::layout::{columns, joined};
use crate::cli::session::one_line;
use crate::consumer::transport::Remote;
use crate::model::{ErrorKind, Metric, Name, Problem, Result, Verdict};

/// Characters of an output that its cell shows.
const SHOWN: usize = 40;
/// Where a line cannot be redrawn, progress is told this many times.
const PROGRESS_LINES: usize = 10;

#[derive(Serialize)]
pub struct Comparison {
    pub versions: Vec<Totals>,
    cases: Vec<Row>,
}

#[derive(Default, Serialize)]
pub struct Totals {
    /// As it was given.
    title: String,
    /// What that turned out to be.
    name: Option<Name>,
    version: Option<u32>,
    /// Cases that expect something.
    checked: usize,
    passed: usize,
    errors: usize,
    input_tokens: u64,
    output_tokens: u64,
    /// Of the evaluation that was recorded.
    revision: Option<u64>,
}

#[derive(Serialize)]
struct Row {
    line: usize,
    /// One for each version.
    results: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    /// Null if the case expects nothing.
    passed: Option<bool>,
    #[serde(flatten)]
    ran: Option<Ran>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Problem>,
}

async fn run_case(remote: &Remote, request: &Render, case: &Case) -> Result<Cell> {
    let mut request = request.clone();
    request.variables.extend(case.variables.clone());
    match remote.post::<Ran>("run", &request).await {
        Ok(ran) => Ok(Cell { passed: case.expects().then(|| case.is_met_by(&ran)), ran: Some(ran), error: None }),
        // These can be one case's own. Any other would only repeat for every case.
        Err(error) if matches!(error.kind, ErrorKind::Provider | ErrorKind::Refused | ErrorKind::TooLarge) => {
            Ok(Cell { passed: case.expects().then_some(false), ran: None, error: Some(Problem::from(&error)) })
        }
        Err(error) => Err(error),
    }
}

fn show_progress(done: usize, total: usize) {
    if std::io::stderr().is_terminal() {
        eprint!("\rRan {done} of {total}{}", if done == total { "\n" } else { "" });
    } else if done == total || done.is_multiple_of(total.div_ceil(PROGRESS_LINES)) {
        eprintln!("Ran {done} of {total}");
    }
}

impl Comparison {
    /// `sides` are the requests, each with its title.
    pub async fn run(remote: &Remote, sides: &[(String, Render)], cases: &[Case], parallel: usize) -> Result<Self> {
        let runs = cases.iter().flat_map(|case| sides.iter().map(move |(_, request)| run_case(remote, request, case)));
        let cells = stream::iter(runs).buffered(parallel).enumerate();
        let cells = cells.map(|(index, cell)| cell.inspect(|_| show_progress(index + 1, cases.len() * sides.len())));
        let mut cells = cells.try_collect::<Vec<Cell>>().await?.into_iter();
        let row = |case: &Case| Row { line: case.line, results: cells.by_ref().take(sides.len()).collect() };
        let cases: Vec<Row> = cases.iter().map(row).collect();
        let totals = |(side, (title, _)): (usize, &(String, Render))| {
            cases
                .iter()
                .fold(Totals { title: title.clone(), ..Totals::default() }, |sum, row| sum.add(&row.results[side]))
        };
        Ok(Self { versions: sides.iter().enumerate().map(totals).collect(), cases })
    }

    /// Attaches an evaluation to each saved version that answered. The second one's says how it differs.
    pub async fn record(&mut self, remote: &Remote, reason: Option<String>) -> Result<()> {
        let mut before = None;
        for totals in &mut self.versions {
            let accuracy = totals.passed as f64 / totals.checked as f64;
            let delta = before.replace(accuracy).map(|before| accuracy - before);
            let Some((name, version)) = totals.name.clone().zip(totals.version) else { continue };
            let metrics = [
                ("accuracy", accuracy, delta),
                ("cases", self.cases.len() as f64, None),
                ("errors", totals.errors as f64, None),
                ("input_tokens", totals.input_tokens as f64, None),
                ("output_tokens", totals.output_tokens as f64, None),
            ];
            let evaluation = Evaluate {
                name,
                version,
                scope: None,
                verdict: totals.verdict(),
                metrics: metrics.map(|(label, value, delta)| Metric { label: label.into(), value, delta }).into(),
                summary: format!("{} of {} cases gave what was expected", totals.passed, totals.checked),
                reason: reason.clone(),
            };
            totals.revision = Some(remote.post::<Written>("evaluations", &evaluation).await?.revision);
        }
        Ok(())
    }

    pub fn describe(&self) -> String {
        let row = |title: &str, cells: Vec<String>| {
            let mut cells = cells.into_iter();
            [title.into(), cells.next().unwrap_or_default(), cells.next().unwrap_or_default()]
        };
        let totals = |title, cell: fn(&Totals) -> String| row(title, self.versions.iter().map(cell).collect());
        let mut rows = vec![totals("LINE", Totals::heading)];
        rows.extend(
            self.cases.iter().map(|it| row(&it.line.to_string(), it.results.iter().map(Cell::describe).collect())),
        );
        if self.versions[0].checked > 0 {
            rows.push(totals("passed", |it| format!("{} of {}", it.passed, it.checked)));
        }
        rows.push(totals("tokens", |it| format!("{} in, {} out", it.input_tokens, it.output_tokens)));
        if self.versions.iter().any(|it| it.revision.is_some()) {
            rows.push(totals("recorded", |it| {
                it.revision.map_or("no".into(), |revision| format!("revision {revision}"))
            }));
        }
        let mut errors = IndexMap::<&str, Vec<usize>>::new();
        for Row { line, results } in &self.cases {
            let failed = results.iter().filter_map(|cell| cell.error.as_ref());
            failed.for_each(|problem| errors.entry(&problem.detail).or_default().push(*line));
        }
        let errors = errors.into_iter().map(|(detail, mut lines)| {
            lines.dedup();
            format!("\nLine {}: {}", joined(lines, ", "), one_line(detail))
        });
        columns(rows) + &joined(errors, "")
    }
}

impl Totals {
    fn add(mut self, cell: &Cell) -> Self {
        self.checked += usize::from(cell.passed.is_some());
        self.passed += usize::from(cell.passed == Some(true));
        self.errors += usize::from(cell.error.is_some());
        if let Some(ran) = &cell.ran {
            self.name = ran.name.clone();
            self.version = ran.version;
            self.input_tokens = self.input_tokens.saturating_add(ran.usage.input_tokens.unwrap_or_default());
            self.output_tokens = self.output_tokens.saturating_add(ran.usage.output_tokens.unwrap_or_default());
        }
        self
    }

    pub fn verdict(&self) -> Verdict {
        match self.passed {
            passed if passed == self.checked && self.errors == 0 => Verdict::Pass,
            0 => Verdict::Fail,
            _ => Verdict::Mixed,
        }
    }

    fn heading(&self) -> String {
        self.name.as_ref().zip(self.version).map_or(self.title.clone(), |(name, version)| format!("{name}@{version}"))
    }
}

impl Cell {
    fn describe(&self) -> String {
        let Some(ran) = &self.ran else {
            return format!("ERROR {}", joined(self.error.iter().map(|problem| &problem.code), ""));
        };
        let plain = |value: Value| value.as_str().map_or(value.to_string(), Into::into);
        let answers = ran.answers.iter().flatten().map(|(id, answer)| format!("{id}={}", plain(decided(answer))));
        let calls = ran.tool_calls.iter().map(|call| format!("{}()", call.name));
        let output = ran
            .output
            .iter()
            .map(|text| joined(text.split_whitespace(), " "))
            .map(|text| if text.chars().count() > SHOWN { format!("{text:.0$}...", SHOWN - 3) } else { text });
        let mark = self.passed.map(|passed| if passed { "ok  " } else { "MISS" }.to_owned());
        joined(mark.into_iter().chain(output).chain(answers).chain(calls), " ")
    }
}
