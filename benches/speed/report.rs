//! The table of results.

use std::time::Instant;

pub struct Row {
    case: String,
    ours: f64,
    unit: &'static str,
    peer: Option<(&'static str, f64)>,
    goal: Option<Goal>,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// Our figure over the peer's.
    RatioAtLeast(f64),
    /// In the row's unit.
    Under(f64),
    AtLeast(f64),
}

impl Row {
    pub fn new(case: impl Into<String>, ours: f64, unit: &'static str) -> Self {
        Self { case: case.into(), ours, unit, peer: None, goal: None }
    }

    pub fn beside(self, peer: &'static str, figure: f64) -> Self {
        Self { peer: Some((peer, figure)), ..self }
    }

    pub fn goal(self, goal: impl Into<Option<Goal>>) -> Self {
        Self { goal: goal.into(), ..self }
    }

    fn cells(&self) -> [String; 5] {
        let figure = |value: f64| format!("{value:.*} {}", if value < 100.0 { 2 } else { 0 }, self.unit);
        let ratio = self.peer.map(|(_, theirs)| self.ours / theirs);
        let goal = self.goal.map(|goal| match goal {
            Goal::RatioAtLeast(least) => (format!("ratio {least} or more"), ratio >= Some(least)),
            Goal::Under(most) => (format!("under {}", figure(most)), self.ours < most),
            Goal::AtLeast(least) => (format!("{} or more", figure(least)), self.ours >= least),
        });
        [
            Some(self.case.clone()),
            Some(figure(self.ours)),
            self.peer.map(|(name, theirs)| format!("{name}: {}", figure(theirs))),
            ratio.map(|ratio| format!("{ratio:.2}")),
            goal.map(|(goal, is_met)| format!("{goal}: {}", if is_met { "met" } else { "MISSED" })),
        ]
        .map(Option::unwrap_or_default)
    }
}

/// As Markdown.
pub fn print(rows: &[Row]) {
    let mut lines = vec![["Case", "promptd", "Peer", "Ratio", "Goal"].map(String::from)];
    lines.extend(rows.iter().map(Row::cells));
    let widths: [usize; 5] = std::array::from_fn(|column| lines.iter().map(|it| it[column].len()).max().unwrap_or(0));
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    for line in lines {
        let cells: Vec<_> = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        println!("| {} |", cells.join(" | "));
    }
}

pub fn millis_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// By nearest rank.
pub fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
