//! Mutations of valid inputs, with the server as the judge. `DULY_FUZZ_CASES` says how many each test tries.

use duly::sink::{Claim, ProgressStore, Stored};
use duly_postgres::Postgres;
use duly_rows::{Column, Decoder, Grain, Record, Settings, Type, Values};
use testbed::Database;
use testbed::fuzz::fuzz_text;

use crate::support::run;

#[test]
fn fuzz_progress_reads_back_as_it_was_stored() {
    let database = Database::create();
    let progress = run(Postgres::new(database.url()).progress("it's \\ a group")).unwrap();
    fuzz_text(&["duly1;42;rBkD5aB;0.3.t;7@log", r"'); \' $$ -- /* E'\000"], |text| {
        let topic_id = text.bytes().fold(0_u128, |sum, byte| sum << 8 | u128::from(byte));
        let stored = Stored { next: topic_id as i64 & i64::MAX, text: text.into(), topic_id };
        let written = [(Claim { topic: "orders".into(), partition: 0 }, stored)];
        match run(progress.overwrite(&written)) {
            Ok(()) => assert_eq!(run(progress.read()).unwrap(), written),
            Err(error) => assert!(text.contains('\0'), "{error}"),
        }
    });
}

/// Where both read a text, what duly sends for it must be the same to the server, in every part.
#[test]
fn fuzz_intervals_and_zoned_times_mean_what_the_server_takes_them_for() {
    let database = Database::create();
    let samples = [
        "P1Y2M-3DT4H5M6.5S",
        "-1 year 2 mons 3 days -04:05:06.5",
        "1.5 weeks, 3 ms",
        "1h30m",
        "09:30:00.25-05:30",
    ];
    let kinds = [("interval", Type::Interval(Grain::Second(6))), ("timetz", Type::ZonedTime { digits: 6 })];
    for (name, kind) in kinds {
        let settings =
            Settings { columns: [("a".into(), "header.a".parse().unwrap())].into(), ..Settings::default() };
        let (mut decoder, mut pairs) =
            (Decoder::new(&[Column::new("a", kind)], &settings).unwrap(), Vec::new());
        fuzz_text(&samples, |text| {
            decoder.truncate(0);
            let record = Record { header: &|_| Some(Some(text.as_bytes())), ..Record::new(b"") };
            if let (Ok(_), Values::Strings(sent)) = (decoder.push(&record), &decoder.rows().columns[0].values)
                && text.len() < 100
            {
                pairs.push(format!("($${text}$$, $${}$$)", sent.get(0).escape_ascii()));
            }
        });
        pairs.sort();
        pairs.dedup();
        assert!(pairs.len() > 10, "{pairs:?}");
        database.sql(&format!(
            "CREATE OR REPLACE FUNCTION read(t text) RETURNS text LANGUAGE plpgsql
             AS $$ BEGIN RETURN t::{name}; EXCEPTION WHEN data_exception THEN RETURN NULL; END $$"
        ));
        for pairs in pairs.chunks(500) {
            let differ = "read(given) <> coalesce(read(sent), 'refused')";
            let query = format!(
                "SELECT *, read(given) FROM (VALUES {}) v (given, sent) WHERE {differ}",
                pairs.join(",")
            );
            assert_eq!(database.sql(&query), "");
        }
    }
}
