//! The checker. It shares no code with duly: Kafka's Java consumer says what the topic has, and each
//! destination's own reader what arrived. A record is known by its number, which is -1 if it was aborted.

use std::collections::{HashMap, HashSet};
use std::ops::{AddAssign, Range};

use anyhow::{Context, Result};
use testbed::read_partitions;

use super::feed::KEYS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) records: usize,
    pub(super) lost: usize,
    pub(super) repeated: usize,
    /// Records that first arrived after a later one of their lane.
    pub(super) reordered: usize,
    /// Records that arrived though the topic does not have them committed.
    pub(super) aborted: usize,
}

/// The topic's committed records as partition and number, with each partition's in order.
pub(super) struct Source(Vec<(i32, i64)>);

impl Source {
    pub(super) fn read(brokers: &str, topic: &str) -> Result<Self> {
        let [records] = read_partitions(brokers, [topic]);
        let numbers = numbers(records.iter().map(|(_, value)| value.as_str()))?;
        Ok(Self(records.iter().map(|(partition, _)| *partition).zip(numbers).collect()))
    }

    /// Judges what a destination has, in the order in which it arrived.
    pub(super) fn judge(&self, arrived: &[i64], order: &str) -> Tally {
        let places: HashMap<_, _> =
            self.0.iter().enumerate().map(|(place, (_, number))| (*number, place)).collect();
        let (mut tally, mut seen, mut reached) = (Tally::default(), HashSet::new(), HashMap::new());
        for number in arrived {
            let Some(&place) = places.get(number) else {
                tally.aborted += 1;
                continue;
            };
            if !seen.insert(place) {
                tally.repeated += 1;
            } else if order != "none" {
                let lane = (self.0[place].0, (order == "key").then_some(number % KEYS));
                let reached = reached.entry(lane).or_insert(place);
                tally.reordered += usize::from(place < *reached);
                *reached = place.max(*reached);
            }
        }
        Tally { records: places.len(), lost: places.len() - seen.len(), ..tally }
    }

    /// Judges the producer, which sent the numbers in rising order.
    pub(super) fn judge_sends(&self, acknowledged: &[Range<i64>]) -> Tally {
        let present: HashSet<_> = self.0.iter().map(|(_, number)| *number).collect();
        let sent = || acknowledged.iter().cloned().flatten();
        let sure: HashSet<_> = sent().collect();
        let sure: Vec<_> = self.0.iter().filter(|(_, number)| sure.contains(number)).collect();
        Tally {
            records: sent().count(),
            lost: sent().filter(|number| !present.contains(number)).count(),
            repeated: self.0.len() - present.len(),
            reordered: sure.windows(2).filter(|pair| pair[0].0 == pair[1].0 && pair[0].1 > pair[1].1).count(),
            aborted: 0,
        }
    }
}

impl Tally {
    pub(super) fn keeps(&self, guarantee: &str) -> bool {
        let kept = match guarantee {
            // A member that was frozen past its session wakes with records that nobody else will run.
            "at-most-once" => self.repeated == 0 && self.lost < self.records,
            "at-least-once" => self.lost + self.reordered == 0,
            _ => self.lost + self.repeated + self.reordered == 0,
        };
        kept && self.aborted == 0 && self.records > 0
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.lost += other.lost;
        self.repeated += other.repeated;
        self.reordered += other.reordered;
        self.aborted += other.aborted;
    }
}

/// The number in each line, which must follow its own key, as in `{"key":3,"number":53}`.
pub(super) fn numbers<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<i64>> {
    let number = |line: &str| {
        let found: Vec<i64> =
            line.split(|c: char| c != '-' && !c.is_ascii_digit()).flat_map(str::parse).collect();
        let [key, number] = found[..] else { return None };
        (number == -1 || key == number % KEYS).then_some(number)
    };
    lines.map(|line| number(line).with_context(|| format!("{line:?} is not a record"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_damage_is_counted() {
        let source = Source(vec![(0, 0), (0, 1), (0, KEYS), (1, 2), (1, 3)]);
        let arrived = [1, KEYS, 0, 2, 2, -1];
        let damage = Tally { records: 5, lost: 1, repeated: 1, reordered: 1, aborted: 1 };
        assert_eq!(source.judge(&arrived, "key"), damage);
        assert_eq!(source.judge(&[1, 0], "key").reordered, 0);
        assert_eq!(source.judge(&[1, 0], "partition").reordered, 1);
        let sends = Source(vec![(0, 1), (0, 0), (0, 5), (0, 5)]).judge_sends(&[0..2, 2..3]);
        assert_eq!(sends, Tally { records: 3, aborted: 0, ..damage });
    }

    #[test]
    fn a_record_with_another_key_is_refused() {
        assert_eq!(numbers([r#"{"key":3,"number":53}"#, "4|-1"].into_iter()).unwrap(), [53, -1]);
        assert!(["4|53", "NULL|53"].iter().all(|line| numbers([*line].into_iter()).is_err()));
    }
}
