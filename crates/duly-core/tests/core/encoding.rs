//! The stored form of progress. It outlives releases, so the examples here must never change.

use duly_core::{Kind, Note, Offset, Progress, StageId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use testbed::fuzz::fuzz;

fn progress(next: Offset, finished: &[(Offset, Offset)]) -> Progress {
    let mut progress = Progress::at(next);
    finished.iter().for_each(|(start, end)| progress.push(*start..*end));
    progress
}

#[test]
fn the_format_is_pinned() {
    let mut noted = progress(42, &[(43, 143)]);
    noted.note(Note { offset: 42, attempts: 3, kind: Kind::Transient, stage: StageId::First });
    noted.note(Note { offset: 150, attempts: 1, kind: Kind::Permanent, stage: StageId::Second });
    let examples = [
        (progress(0, &[]), "duly1;0;;"),
        (progress(42, &[(43, 143), (1000, 1001)]), "duly1;42;rBkD5aB;"),
        (progress(42, &[(43, 44), (45, 46), (47, 50)]), "duly1;42;cA1B;"),
        (progress(42, &[(43, 55), (57, 66), (67, 80), (81, 90)]), "duly1;42;cDRoUL;"),
        (noted, "duly1;42;rBkD;0.3.t,108.1.P"),
    ];
    for (progress, text) in examples {
        assert_eq!(progress.encode(4000), text);
        assert_eq!(Progress::decode(progress.next(), text.as_bytes()), progress);
    }
}

#[test]
fn foreign_or_damaged_text_means_nothing_above() {
    let texts = [
        "",
        "AgAAAYvP5WgA",
        r#"{"topic":"orders"}"#,
        "duly2;42;rBB;",
        "duly1;42;rBB",
        "duly1;42;rBB;;",
        "duly1;42;xBB;",
        "duly1;42;rB;",
        "duly1;42;rBk;",
        "duly1;42;rB!;",
        "duly1;42;rAB;",
        "duly1;42;c;",
        "duly1;42;cA_;",
        "duly1;42;cGB;",
        "duly1;42;c_BAAAAAAAAAA;",
        "duly1;42;c-DAAAAAAAAAA;",
        "duly1;42;rB______________B;",
        "duly1;42;rBB;0.1",
        "duly1;42;rBB;0.1.x",
        "duly1;42;rBB;-1.1.t",
        "duly1;42;rBB;9223372036854775807.1.t",
    ];
    for text in texts {
        assert_eq!(Progress::decode(42, text.as_bytes()), Progress::at(42), "{text}");
    }
}

#[test]
fn the_farthest_offsets_do_not_overflow() {
    for next in [0, Offset::MAX - 9] {
        let far = progress(next, &[(next + 1, next + 2), (next + 3, Offset::MAX)]);
        assert_eq!(Progress::decode(next, far.encode(4000).as_bytes()), far);
        assert_eq!(Progress::decode(next, far.encode(usize::MAX).as_bytes()), far);
    }
}

/// Short steps favour the Rice codes, and long ones the runs.
fn any_progress() -> impl Strategy<Value = Progress> {
    let steps = select(vec![2, 4, 100, 1_i64 << 40]).prop_flat_map(|most| vec((1..most, 1..most), 0..60));
    let kind = select(vec![Kind::Transient, Kind::Permanent, Kind::Unavailable, Kind::Fatal]);
    let notes = vec((any::<u32>(), kind, select(vec![StageId::First, StageId::Second])), 0..8);
    (prop_oneof![0..100_i64, 0..1_i64 << 62], steps, notes).prop_map(|(next, steps, notes)| {
        let (mut progress, mut open) = (Progress::at(next), vec![next]);
        for (gap, length) in steps {
            let start = open[open.len() - 1] + gap;
            progress.push(start..start + length);
            open.push(start + length);
        }
        for (offset, (attempts, kind, stage)) in open.into_iter().zip(notes) {
            progress.note(Note { offset, attempts, kind, stage });
        }
        progress
    })
}

fn assert_well_formed(progress: &Progress, next: Offset) {
    assert_eq!(progress.next(), next);
    let mut reach = next;
    for range in progress.finished() {
        assert!(reach < range.start && range.start < range.end, "{progress:?}");
        reach = range.end;
    }
    assert!(progress.notes().iter().all(|note| !progress.covers(note.offset)), "{progress:?}");
}

/// There is no checksum, so damage may read as other progress. That must be progress which can be stored again.
#[test]
fn fuzz_stored_text_reads_as_progress_that_reads_back() {
    const LAST: Offset = Offset::MAX - 7;
    let samples: [String; _] = [
        "duly1;42;rBkD5aB;0.3.t,108.1.P;7@log".into(),
        "duly1;42;cCqD-_A;0.4294967295.U".into(),
        "duly1;42;;;42".into(),
        format!("duly1;{LAST};cAVA;2.1.f"),
        format!("duly1;{LAST};rBG;"),
    ];
    fuzz(&samples, |text| {
        for next in [42, LAST] {
            let read = Progress::decode(next, text);
            assert_well_formed(&read, next);
            assert!(read.finished().len() + read.notes().len() <= 3 * text.len());
            assert_eq!(Progress::decode(next, read.encode(1 << 20).as_bytes()), read);
            assert_well_formed(&Progress::decode(next, read.encode(40).as_bytes()), next);
            assert!(Progress::first_of_window(next, text).is_none_or(|first| (0..=next).contains(&first)));
            assert!(Progress::log(next, text).is_none_or(|log| text.ends_with(log.as_bytes())));
            if let Some(marked) = Progress::with_log(next, text, "other") {
                assert_eq!(Progress::decode(next, marked.as_bytes()), read);
            }
        }
    });
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 512,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn progress_survives_a_round_trip(whole in any_progress()) {
        prop_assert_eq!(Progress::decode(whole.next(), whole.encode(4000).as_bytes()), whole);
    }

    #[test]
    fn text_is_ascii_and_never_longer_than_the_room(whole in any_progress(), room in 0..200_usize) {
        let text = whole.encode(room);
        prop_assert!(text.is_ascii() && text.len() <= room, "{text}");
    }

    #[test]
    fn cut_text_claims_only_the_lowest_of_what_is_true(whole in any_progress(), room in 0..200_usize) {
        let cut = Progress::decode(whole.next(), whole.encode(room).as_bytes());
        assert_well_formed(&cut, whole.next());
        if let Some((last, before)) = cut.finished().split_last() {
            let same = &whole.finished()[before.len()];
            prop_assert!(whole.finished().starts_with(before));
            prop_assert!(last.start == same.start && last.end <= same.end);
        }
        prop_assert!(whole.notes().starts_with(cut.notes()));
    }

    #[test]
    fn text_copied_to_another_offset_means_nothing_above(whole in any_progress(), shift in -99..99_i64) {
        prop_assume!(shift != 0);
        let next = whole.next() + shift;
        prop_assert_eq!(Progress::decode(next, whole.encode(4000).as_bytes()), Progress::at(next));
    }

    #[test]
    fn text_that_lost_its_end_claims_no_more(whole in any_progress(), end: Index) {
        let text = whole.encode(4000);
        let read = Progress::decode(whole.next(), &text.as_bytes()[..end.index(text.len())]);
        prop_assert!(read.finished().is_empty() || read.finished() == whole.finished());
    }

    #[test]
    fn arbitrary_bytes_mean_nothing_above(next: Offset, bytes in vec(any::<u8>(), 0..64)) {
        prop_assert_eq!(Progress::decode(next, &bytes), Progress::at(next));
    }

    #[test]
    fn arbitrary_fields_leave_progress_well_formed(
        next in select(vec![0, 42, Offset::MAX - 3, Offset::MAX]),
        form in select(vec!['r', 'c']),
        digits in vec(select(b"ABCfg_____".to_vec()), 0..40),
    ) {
        let text = format!("duly1;{next};{form}{};", String::from_utf8(digits).unwrap());
        assert_well_formed(&Progress::decode(next, text.as_bytes()), next);
    }
}
