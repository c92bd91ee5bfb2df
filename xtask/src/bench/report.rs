//! A case's samples, as rows of a Markdown table with their verdicts.

use std::fmt;

use super::cases::{Case, Fixture, Program};
use super::driver::Sample;

pub(super) const HEAD: &str = "| Case | Side | Records/s | CPU ns/record | Peak MiB | Ratio | Target |\n|---|---|--:|--:|--:|--:|---|\n";

pub(super) struct Results {
    pub(super) case: &'static Case,
    /// Each side's name, and its sample from each round.
    sides: Vec<(&'static str, Vec<Sample>)>,
}

impl Results {
    pub(super) fn new(case: &'static Case) -> Self {
        Self { case, sides: Vec::new() }
    }

    pub(super) fn add(&mut self, side: &'static str, sample: Sample) {
        match self.sides.iter_mut().find(|(name, _)| *name == side) {
            Some((_, samples)) => samples.push(sample),
            None => self.sides.push((side, vec![sample])),
        }
    }

    fn ratio(&self, side: &str, samples: &[Sample]) -> Option<f64> {
        let (other, _) = self.case.against.filter(|(other, _)| other.name != side)?;
        let (_, theirs) = self.sides.iter().find(|(name, _)| *name == other.name)?;
        Some(median(samples.iter().zip(theirs).map(|(ours, theirs)| rate(ours) / rate(theirs))))
    }

    /// A label, the ratio and its target, if the other side is another product.
    pub(super) fn against_peer(&self) -> Option<(String, f64, f64)> {
        let (peer, target) = self.case.against.filter(|(peer, _)| peer.program != Program::Library)?;
        let (side, samples) = self.sides.first()?;
        Some((format!("{}, against {}", self.case.name, peer.name), self.ratio(side, samples)?, target))
    }

    fn verdict(&self, ratio: Option<f64>, samples: &[Sample]) -> String {
        let word = |met| if met { "met" } else { "**missed**" };
        let speed = self.case.against.zip(ratio);
        let speed = speed.map(|((_, target), ratio)| format!("{target:.2}x {}", word(ratio >= target)));
        let peak = median(samples.iter().map(peak_mib));
        let memory = self.case.peak_mib.map(|limit| format!("{limit} MiB {}", word(peak <= limit)));
        speed.into_iter().chain(memory).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (side, samples) in &self.sides {
            let ratio = self.ratio(side, samples);
            let verdict = (*side == self.case.ours[0].name).then(|| self.verdict(ratio, samples));
            let ratio = ratio.map(|ratio| format!("{ratio:.2}x")).unwrap_or_default();
            writeln!(f, "{} {ratio} | {} |", row(self.case, side, samples), verdict.unwrap_or_default())?;
        }
        Ok(())
    }
}

/// The medians of one side.
pub(super) fn row(case: &Case, side: &str, samples: &[Sample]) -> String {
    let of = |figure: fn(&Sample) -> f64| median(samples.iter().map(figure));
    let speed = if case.fixture == Fixture::Live {
        format!("p99 {:.2} ms |", of(|sample| sample.wall_ns / 1e6))
    } else if samples.iter().all(|sample| sample.records > 0.0) {
        format!("{:.0} | {:.0}", of(rate), of(|sample| sample.cpu_ns / sample.records))
    } else {
        "|".into()
    };
    format!("| `{}` | {side} | {speed} | {:.0} |", case.name, of(peak_mib))
}

fn rate(sample: &Sample) -> f64 {
    sample.records * 1e9 / sample.wall_ns
}

fn peak_mib(sample: &Sample) -> f64 {
    sample.peak_kib / 1024.0
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

#[cfg(test)]
mod tests {
    use super::super::cases::CASES;
    use super::*;

    #[test]
    fn the_ratio_compares_runs_of_the_same_round() {
        let mut results = Results::new(&CASES[0]);
        let sample = |records| Sample { records, wall_ns: 1e9, cpu_ns: 1e9, peak_kib: 1024.0 };
        // The ratio of the medians would be 15.
        for (ours, theirs) in [(100.0, 10.0), (300.0, 30.0), (400.0, 20.0)] {
            results.add("duly", sample(ours));
            results.add("Parallel Consumer", sample(theirs));
        }
        assert!(results.to_string().contains("10.00x | 15.00x **missed**"), "{results}");
    }
}
