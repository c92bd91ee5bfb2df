//! The values of flags, from their text.

use std::time::{Duration, SystemTime};

use duly::{Commit, OnFailure, Order, Position};

fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| text.trim().replace('_', "-").eq_ignore_ascii_case(name));
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    found.map(|(_, value)| *value).ok_or_else(|| format!("use one of {}", names()))
}

/// The library checks exactly once against the sink's type. Here it is a value until the sink is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are the guarantees' names")]
pub(crate) enum Guarantee {
    AtMostOnce,
    AtLeastOnce,
    ExactlyOnce,
}

pub(crate) fn guarantee(text: &str) -> Result<Guarantee, String> {
    use Guarantee::{AtLeastOnce, AtMostOnce, ExactlyOnce};
    choice(
        text,
        &[("at-least-once", AtLeastOnce), ("at-most-once", AtMostOnce), ("exactly-once", ExactlyOnce)],
    )
}

pub(crate) fn order(text: &str) -> Result<Order, String> {
    choice(text, &[("partition", Order::Partition), ("key", Order::Key), ("none", Order::None)])
}

pub(crate) fn on_failure(text: &str) -> Result<OnFailure, String> {
    use OnFailure::{DeadLetter, Hold, Skip, Stop};
    choice(text, &[("hold", Hold), ("dead-letter", DeadLetter), ("skip", Skip), ("stop", Stop)])
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text.trim())
        .map_err(|_| "use a number and a unit, such as 500ms, 10s or 2h".into())
}

pub(crate) fn commit(text: &str) -> Result<Commit, String> {
    match text.trim() {
        "each" => Ok(Commit::Each),
        text => {
            duration(text).map(Commit::Every).map_err(|_| "use each, or an interval such as 100ms".into())
        }
    }
}

pub(crate) fn bytes(text: &str) -> Result<usize, String> {
    let size = text.trim().parse::<bytesize::ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
    size.ok_or_else(|| "use a size such as 32MiB".into())
}

pub(crate) fn position(text: &str) -> Result<Position, String> {
    let (text, back) = (text.trim(), text.trim().strip_prefix('-'));
    let ago = |ago: Duration| SystemTime::now().checked_sub(ago).unwrap_or(SystemTime::UNIX_EPOCH);
    let position = match (text, back) {
        ("start" | "beginning" | "earliest", _) => Some(Position::Start),
        ("end" | "latest", _) => Some(Position::End),
        (_, Some(back)) => {
            back.parse().ok().map(Position::Last).or_else(|| duration(back).ok().map(ago).map(Position::Time))
        }
        (_, None) => {
            let time = || text.parse::<jiff::Timestamp>().ok()?.try_into().ok().map(Position::Time);
            text.parse().ok().map(Position::Offset).or_else(time)
        }
    };
    position.ok_or_else(|| {
        "use start, end, an offset, -10, -2h, or a time with its zone: 2026-01-31T09:00:00Z".into()
    })
}

/// `HOST:PORT`, where a port alone means every interface after a colon, and else loopback.
pub(crate) fn address(text: &str) -> String {
    match text.trim() {
        port if port.parse::<u16>().is_ok() => format!("127.0.0.1:{port}"),
        port if port.starts_with(':') => format!("0.0.0.0{port}"),
        address => address.into(),
    }
}

/// A record, by topic, partition and offset.
pub(crate) type Coordinates = (String, i32, i64);

pub(crate) fn coordinates(text: &str) -> Result<Coordinates, String> {
    let parse = || {
        let [topic, partition, offset] = text.trim().split(':').collect::<Vec<_>>()[..] else { return None };
        let (partition, offset) = (partition.parse().ok()?, offset.parse().ok()?);
        (partition >= 0 && offset >= 0).then(|| (topic.into(), partition, offset))
    };
    parse().ok_or_else(|| "use TOPIC:PARTITION:OFFSET, such as orders:0:1234".into())
}

pub(crate) const REVERSED: &str = "--from is after --until; swap them";

/// Whether `from` is after `until`, if that can be told without the log.
pub(crate) fn is_after(from: Position, until: Position) -> Option<bool> {
    match (from, until) {
        (_, Position::End) => Some(false),
        (Position::Offset(from), Position::Offset(until)) => Some(from > until),
        (Position::Last(from), Position::Last(until)) => Some(from < until),
        (Position::Time(from), Position::Time(until)) => Some(from > until),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_are_told_apart() {
        assert_eq!(position("1234"), Ok(Position::Offset(1234)));
        assert_eq!(position("-10"), Ok(Position::Last(10)));
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_769_850_000);
        assert_eq!(position("2026-01-31T10:00:00+01:00"), Ok(Position::Time(time)));
        let Ok(Position::Time(time)) = position("-2h") else { panic!("-2h is a time") };
        assert_eq!(time.elapsed().unwrap().as_secs() / 60, 120);
        assert!(position("2026-01-31T09:00:00").is_err(), "a time without a zone is ambiguous");
    }

    #[test]
    fn fuzz_positions() {
        let texts =
            ["start", "latest", "1234", "-10", "-2h", "-1day 30m 1.5s", "2026-01-31T09:00:00.5+01:00"];
        texts.iter().for_each(|text| assert!(position(text).is_ok(), "{text}"));
        testbed::fuzz::fuzz_text(&texts, |text| {
            let (written, read) = match position(text) {
                Ok(read @ Position::Offset(offset @ 0..)) => (offset.to_string(), read),
                Ok(read @ Position::Last(count)) => (format!("-{count}"), read),
                // Every time before 1970 is the start of the log.
                Ok(Position::Time(time)) if time < SystemTime::UNIX_EPOCH => return,
                Ok(read @ Position::Time(time)) => {
                    (jiff::Timestamp::try_from(time).unwrap().to_string(), read)
                }
                Ok(other) => return assert!(matches!(other, Position::Start | Position::End)),
                Err(error) => return assert!(error.starts_with("use start")),
            };
            assert_eq!(position(&written), Ok(read));
        });
    }
}
