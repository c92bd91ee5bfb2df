//! Moving a group's progress.
//!
//! The new progress is a bare offset. So nothing above it is finished, and deduplication, whose window
//! starts where the progress says, forgets every record before it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use duly_core::Progress;
use duly_kafka::{ErrorKind, GroupOffset, Partition};
use serde::Serialize;

use super::{Group, Inner, Place, Survey};
use crate::sink::Stored;
use crate::source::{claim, copies};
use crate::{Error, Position};

/// A planned move of a group's progress. Nothing changes until it is executed.
#[must_use]
pub struct Seek<'a> {
    group: &'a Group,
    members: usize,
    moves: Vec<Move>,
}

/// One partition's part of a [`Seek`]. Its counts are of offsets, of which some may hold no record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Move {
    /// The topic.
    pub topic: String,
    /// The partition.
    pub partition: i32,
    /// The stored offset, or with none, where the consumer would have started.
    pub from: i64,
    /// The next offset to read.
    pub to: i64,
    /// Records that will be delivered though the group has passed them.
    pub repeated: u64,
    /// Records that are not finished and will never be delivered.
    pub skipped: u64,
    #[serde(skip)]
    topic_id: u128,
}

impl Group {
    /// Plans to move each partition for which `to`, given its topic and number, has a position.
    pub async fn seek(&self, to: impl Fn(&str, i32) -> Option<Position>) -> Result<Seek<'_>, Error> {
        self.plan(self.survey(Vec::new()).await?, to).await
    }

    /// Plans to move to these offsets, by topic and partition, in Spark's manner: -2 is the start and -1
    /// the end. A partition that is not the group's, or an offset that is not in its log, is refused.
    pub async fn seek_offsets(
        &self,
        offsets: &BTreeMap<String, BTreeMap<i32, i64>>,
    ) -> Result<Seek<'_>, Error> {
        let survey = self.survey(offsets.keys().cloned().collect()).await?;
        let places: HashMap<_, _> = survey
            .places
            .iter()
            .map(|place| ((&*place.partition.topic, place.partition.number), place))
            .collect();
        for (topic, partitions) in offsets {
            for (number, offset) in partitions {
                let Place { start, end, .. } = places.get(&(topic, *number)).ok_or_else(|| {
                    Error::config(format!(
                        "{topic}:{number} is not among the partitions of the group's topics"
                    ))
                })?;
                if !matches!(offset, -2 | -1) && !(start..=end).contains(&offset) {
                    return Err(Error::config(format!(
                        "{topic}:{number} has offsets {start} to {end}, and not {offset}; -2 is its start and -1 its end"
                    )));
                }
            }
        }
        let position = |offset: &i64| match *offset {
            -2 => Position::Start,
            -1 => Position::End,
            offset => Position::Offset(offset),
        };
        self.plan(survey, |topic, number| offsets.get(topic)?.get(&number).map(position)).await
    }

    async fn plan(
        &self,
        survey: Survey,
        to: impl Fn(&str, i32) -> Option<Position>,
    ) -> Result<Seek<'_>, Error> {
        let wanted = |place: Place| Some((to(&place.partition.topic, place.partition.number)?, place));
        let wanted: Vec<_> = survey.places.into_iter().filter_map(wanted).collect();
        if let Some((_, place)) =
            wanted.iter().find(|(_, place)| place.copy.is_some() && self.store.is_none())
        {
            return Err(Error::config(format!(
                "the progress of {} is kept in a table, and group {} has only a copy of it; name the sink too, as \
                 the pipeline file does",
                place.partition,
                self.name()
            )));
        }
        if let Some((_, place)) = wanted.iter().find(|(_, place)| place.astray && place.copy.is_some()) {
            tracing::warn!(
                "this sink has no usable progress for {}, but group {} has loaded a table, so the counts and the \
                 way back are by the group's copy; check that this is the right table",
                place.partition,
                self.name()
            );
        }
        let moves = self.ask(move |inner| inner.moves(&wanted)).await?;
        Ok(Seek { group: self, members: survey.info.members.len(), moves })
    }
}

impl Inner {
    fn moves(&self, wanted: &[(Position, Place)]) -> Result<Vec<Move>, Error> {
        let fresh = wanted.iter().filter(|(_, place)| place.progress.is_none());
        let froms = self.resolve(fresh.map(|(_, place)| (self.settings.from, place)))?;
        let tos = self.resolve(wanted.iter().map(|(position, place)| (*position, place)))?;
        let plan = |(_, place): &(Position, Place)| {
            let Place { partition, topic_id, start, end, .. } = place;
            let progress = place
                .progress
                .clone()
                .or(place.copy.clone())
                .unwrap_or_else(|| Progress::at(froms[partition]));
            let (from, to) = (progress.next(), tos[partition]);
            let overlap =
                |a: &Range<i64>, b: &Range<i64>| (a.end.min(b.end) - a.start.max(b.start)).max(0) as u64;
            let finished = |span: Range<i64>| {
                progress.finished().iter().chain([&(0..from)]).map(|range| overlap(range, &span)).sum::<u64>()
            };
            let (repeated, skipped) = (finished(to..*end), to.abs_diff(*start) - finished(*start..to));
            let (topic, partition) = (partition.topic.to_string(), partition.number);
            Move { topic, partition, from, to, repeated, skipped, topic_id: *topic_id }
        };
        Ok(wanted.iter().map(plan).collect())
    }

    /// Asks the cluster only about times, and once for each.
    fn resolve<'a>(
        &self,
        wanted: impl Iterator<Item = (Position, &'a Place)>,
    ) -> Result<HashMap<Partition, i64>, Error> {
        let (mut offsets, mut times) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (position, Place { partition, start, readable, end, .. }) in wanted {
            let offset = match position {
                Position::Start => *start,
                Position::End => *readable,
                Position::Offset(offset) => offset.min(*end),
                Position::Last(count) => readable.saturating_sub_unsigned(count),
                Position::Time(time) => {
                    times.entry(time).or_default().push(partition.clone());
                    continue;
                }
            };
            offsets.insert(partition.clone(), offset.max(*start));
        }
        for (time, partitions) in times {
            let found = Position::Time(time).resolve(&self.cluster, &partitions);
            offsets.extend(found.map_err(Error::during("find the offsets"))?);
        }
        Ok(offsets)
    }
}

impl Seek<'_> {
    /// What it would do, in order.
    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// The offsets that [`Group::seek_offsets`] takes to undo it.
    pub fn way_back(&self) -> BTreeMap<String, BTreeMap<i32, i64>> {
        let mut offsets = BTreeMap::<_, BTreeMap<_, _>>::new();
        for step in &self.moves {
            offsets.entry(step.topic.clone()).or_default().insert(step.partition, step.from);
        }
        offsets
    }

    /// Fails if the group had members when this was planned.
    pub fn check(&self) -> Result<(), Error> {
        if self.members > 0 { Err(active(self.group.name())) } else { Ok(()) }
    }

    /// Moves the progress, unless the group has members.
    pub async fn execute(self) -> Result<(), Error> {
        self.check()?;
        let (Self { group, moves, .. }, in_sink) = (&self, self.group.store.is_some());
        if moves.is_empty() {
            return Ok(());
        }
        let partition = |step: &Move| Partition { topic: step.topic.as_str().into(), number: step.partition };
        let offset = |to| if in_sink { copies::of(&GroupOffset::at(to)) } else { GroupOffset::at(to) };
        let offsets: Vec<_> = moves.iter().map(|step| (partition(step), offset(step.to))).collect();
        // The group goes first, since the broker is what refuses a member that has joined since the plan.
        let store = move |Inner { cluster, settings, .. }: &Inner| {
            cluster.set_group_offsets(&settings.group, &offsets).map_err(|error| match error.kind() {
                ErrorKind::Fenced => active(&settings.group),
                _ => Error::during(format_args!("move group {}", settings.group))(error),
            })
        };
        group.ask(store).await?;
        let Some(store) = &group.store else { return Ok(()) };
        let stored = |step: &Move| {
            (
                claim::of(&partition(step)),
                Stored { next: step.to, text: String::new(), topic_id: step.topic_id },
            )
        };
        let moved = store.overwrite(&moves.iter().map(stored).collect::<Vec<_>>()).await;
        moved.map_err(|error| {
            Error::new(format!("the sink's progress is not known to have moved, so seek again: {error}"))
        })
    }
}

fn active(group: &str) -> Error {
    Error::new(format!(
        "group {group} is active; stop its members first, and give one that was killed its session timeout to expire"
    ))
}
