//! Deduplication against its definition, through pauses, commits and changes of owner.

use duly_core::{Full, Progress, Seen, Sighting};

/// The definition, with no regard for cost.
fn is_duplicate(log: &[Sighting], index: usize, window: i64) -> bool {
    let clock =
        |index: usize| log[..=index].iter().filter_map(|record| record.timestamp).max().unwrap_or(i64::MIN);
    let same = (0..index).rfind(|earlier| log[*earlier].id.is_some() && log[*earlier].id == log[index].id);
    same.is_some_and(|earlier| clock(earlier) >= clock(index).saturating_sub(window))
}

fn random_log(random: &mut fastrand::Rng) -> Vec<Sighting> {
    let (mut offset, mut time, ids) = (0, 1000, random.u64(2..400));
    let mut record = || {
        offset += random.i64(1..4);
        time += random.i64(0..5);
        let timestamp = (random.u8(..20) > 0).then(|| time - random.i64(0..30));
        let id = (random.u8(..10) > 0)
            .then(|| random.u64(..ids))
            .map(|id| [id.wrapping_mul(0x9e37_79b9_7f4a_7c15), id]);
        Sighting { offset, timestamp, id }
    };
    (0..600).map(|_| record()).collect()
}

#[test]
fn every_owner_comes_to_the_verdicts_of_the_definition() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (log, window) = (random_log(&mut random), random.i64(0..400));
        let expected: Vec<_> = (0..log.len()).map(|index| is_duplicate(&log, index, window)).collect();
        let mut seen = Seen::new(window, 0);
        let (mut read, mut committed, mut first) = (0, 0, 0);
        while read < log.len() {
            let end = log.len().min(read + random.usize(1..40));
            for (index, verdict) in (read..).zip(seen.judge(&log[read..end], usize::MAX).unwrap()) {
                assert!(index < committed || verdict == expected[index], "seed {seed}, record {index}");
            }
            read = end;
            match random.u8(..10) {
                _ if read <= committed => {}
                0..4 => {
                    committed = random.usize(committed..read);
                    first = seen.first_offset(log[committed].offset);
                }
                4 => read = random.usize(committed..=read),
                5 => {
                    (seen, read) =
                        (Seen::new(window, first), log.partition_point(|record| record.offset < first))
                }
                _ => {}
            }
        }
    }
}

fn distinct(offsets: std::ops::Range<i64>, timestamp: impl Fn(i64) -> i64) -> Vec<Sighting> {
    let id = |offset: i64| [(offset as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15), 0];
    offsets
        .map(|offset| Sighting { offset, timestamp: Some(timestamp(offset)), id: Some(id(offset)) })
        .collect()
}

#[test]
fn memory_follows_the_window_and_not_the_log() {
    let mut seen = Seen::new(10, 0);
    for start in (0..200_000).step_by(100) {
        seen.judge(&distinct(start..start + 100, |offset| offset / 1000), usize::MAX).unwrap();
        seen.first_offset(start);
    }
    assert!(seen.bytes() <= 11_100 * 61, "{} bytes", seen.bytes());
}

#[test]
fn a_window_over_its_memory_is_refused_and_not_narrowed() {
    let mut seen = Seen::new(10, 0);
    let mut judge = |start| seen.judge(&distinct(start..start + 100, |_| 0), 100_000);
    let held = (0..10_000).step_by(100).find(|start| judge(*start) == Err(Full)).unwrap();
    assert!((30..=35).contains(&(100_000 / held)), "a table at its cap holds an id in 30 to 35 bytes");
}

#[test]
fn the_window_rides_with_the_progress_that_it_was_stored_for() {
    let text = Progress::with_window(40, &Progress::at(40).encode(4000), 7);
    assert_eq!(text, "duly1;40;;;7");
    assert_eq!(Progress::first_of_window(40, text.as_bytes()), Some(7));
    assert_eq!(Progress::first_of_window(41, text.as_bytes()), None);
    assert_eq!(Progress::decode(40, b"duly1;40;rBB;;7").finished().first(), Some(&(41..42)));
}
