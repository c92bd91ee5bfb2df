//! Dates, times and timestamps.

use duly_rows::{Grain, Problem::*, Type};
use serde_json::json;

use crate::support::{cell_with, list, refuses, takes};

/// 2026-01-31T09:00:00Z
const NINE: i64 = 1_769_850_000_000_000;
const DAY: i32 = 20_484;

#[test]
fn the_usual_spellings_of_an_instant() {
    let spellings = [
        r#""2026-01-31T09:00:00Z""#,
        r#""2026-01-31t09:00:00z""#,
        r#""2026-01-31 09:00:00+00""#,
        r#""2026-01-31T09:00Z""#,
        r#""2026-01-31T14:30:00.000+05:30""#,
        r#""2026-01-31T04:00:00,0-0500""#,
        r#""2026-01-31T09:00:00.000000000Z""#,
        r#""20260131T090000Z""#,
        r#""2026-01-31T10:00:00+01:00[Europe/Paris]""#,
    ];
    takes(&Type::TIMESTAMP_TZ, &spellings, NINE);
    takes(&Type::TIMESTAMP_TZ, &[r#""1969-12-31T23:59:59.999999Z""#], -1);
}

#[test]
fn impossible_times_are_not_adjusted() {
    let spellings = [
        r#""2026-02-29T00:00:00Z""#,
        r#""2026-01-31T24:00:00Z""#,
        r#""2016-12-31T23:59:60Z""#,
        r#""20161231T235960Z""#,
        r#""2026-01-31T10:00:00[Europe/Paris]""#,
        r#""01/02/2026""#,
        r#""""#,
    ];
    refuses(&Type::TIMESTAMP_TZ, &spellings, NotTime);
    refuses(
        &Type::TIMESTAMP_TZ,
        &[r#""0000-12-31T00:00:00Z""#, r#""9999-12-31T23:00:00-01:00""#],
        OutOfRange,
    );
    takes(&Type::Date, &[r#""0001-01-01""#], -719_162);
    takes(&Type::Date, &[r#""9999-12-31""#], 2_932_896);
}

#[test]
fn a_zone_is_neither_assumed_nor_dropped() {
    let (bare, shifted) = (r#""2026-01-31T09:00:00""#, r#""2026-01-31T11:00:00+02:00""#);
    refuses(&Type::TIMESTAMP_TZ, &[bare, r#""2026-01-31""#], NoZone);
    refuses(&Type::TIMESTAMP, &[shifted], OffsetLost);
    takes(&Type::TIMESTAMP, &[bare, r#""2026-01-31T09:00:00Z""#], NINE);
    assert_eq!(cell_with(&Type::TIMESTAMP_TZ, json!({ "zone": "UTC" }), bare), Ok(json!(NINE)));
    assert_eq!(cell_with(&Type::TIMESTAMP, json!({ "zone": "UTC" }), shifted), Ok(json!(NINE)));
}

#[test]
fn precision_is_dropped_only_on_request() {
    let nanos = r#""2026-01-31T09:00:00.123456789Z""#;
    let millis = Type::Timestamp { zoned: true, digits: 3 };
    refuses(&Type::TIMESTAMP_TZ, &[nanos], TooPrecise);
    refuses(&millis, &[r#""2026-01-31T09:00:00.1234Z""#], TooPrecise);
    refuses(&Type::Date, &[r#""2026-01-31T09:00:00Z""#], TooPrecise);
    takes(&Type::Date, &[r#""2026-01-31""#, r#""2026-01-31T00:00:00.000Z""#], DAY);

    let truncated = |kind, value| cell_with(kind, json!({ "truncate": true, "epoch": "ns" }), value).unwrap();
    assert_eq!(truncated(&Type::TIMESTAMP_TZ, nanos), NINE + 123_456);
    assert_eq!(truncated(&millis, nanos), NINE + 123_000);
    assert_eq!(truncated(&Type::Date, nanos), DAY);
    assert_eq!(truncated(&Type::TIMESTAMP_TZ, "-1"), -1);
}

#[test]
fn a_number_needs_its_unit() {
    for kind in [Type::TIMESTAMP_TZ, Type::TIMESTAMP, Type::Date, Type::TIME] {
        refuses(&kind, &["1769850000000", "20484", r#""1769850000000""#], NoEpochUnit);
    }
    let epoch = |kind, unit, value| cell_with(kind, json!({ "epoch": unit }), value);
    for (unit, value) in [
        ("s", "1769850000.5"),
        ("ms", "1769850000500"),
        ("ms", r#""1769850000500""#),
        ("us", "1769850000500000"),
        ("ns", "1769850000500000000"),
        ("s", r#""2026-01-31T09:00:00.5Z""#),
    ] {
        assert_eq!(epoch(&Type::TIMESTAMP_TZ, unit, value), Ok(json!(NINE + 500_000)), "{value} {unit}");
    }
    assert_eq!(epoch(&Type::TIMESTAMP_TZ, "s", "1769850000000"), Err(OutOfRange));
    assert_eq!(epoch(&Type::TIMESTAMP_TZ, "ns", "1769850000000000001"), Err(TooPrecise));
    assert_eq!(epoch(&Type::Date, "days", "20484"), Ok(json!(DAY)));
    assert_eq!(epoch(&Type::Date, "days", "1e30"), Err(OutOfRange));
    assert_eq!(epoch(&Type::TIME, "ms", "1500"), Ok(json!(1_500_000)));
    assert_eq!(epoch(&Type::TIME, "s", "86400"), Err(OutOfRange));
    assert_eq!(cell_with(&list(Type::Date), json!({ "epoch": "days" }), "[1]"), Ok(json!([1])));
}

#[test]
fn times_of_day() {
    takes(&Type::TIME, &[r#""09:00""#, r#""09:00:00.000""#], 32_400_000_000_i64);
    takes(&Type::TIME, &[r#""23:59:59.999999""#], 86_399_999_999_i64);
    refuses(&Type::TIME, &[r#""09:00:00+02:00""#, r#""2026-01-31T09:00:00""#, r#""23:59:60""#], NotTime);
    refuses(&Type::Time { digits: 0 }, &[r#""09:00:00.5""#], TooPrecise);
}

#[test]
fn times_of_day_with_a_zone() {
    let kind = Type::ZonedTime { digits: 1 };
    takes(&kind, &[r#""09:00:00.50Z""#, r#""09:00:00.5 +00""#], "09:00:00.5+00");
    takes(&kind, &[r#""09:00-05:30""#], "09:00:00-05:30");
    refuses(&kind, &[r#""09:00:00.55Z""#], TooPrecise);
    refuses(&kind, &[r#""09:00""#], NoZone);
    refuses(&kind, &[r#""23:59:60Z""#, r#""09:00+02 x""#, r#""09:00 CET""#], NotTime);
    let rules = json!({ "zone": "UTC", "truncate": true });
    assert_eq!(cell_with(&kind, rules, r#""09:00:00.59""#), Ok(json!("09:00:00.5+00")));
}

#[test]
fn intervals_keep_months_days_and_time_apart() {
    let kind = Type::Interval(Grain::Second(6));
    let spellings = [
        r#""P1Y2M-3DT-4H-5M-6.5S""#,
        r#""-P-14M3DT14706.5S""#,
        r#""1 year 2 mons -3 days -04:05:06.5""#,
        r#""-3d -245m -6500ms, 14 Months""#,
    ];
    takes(&kind, &spellings, "P14M-3DT-4H-306.500000S");
    takes(&kind, &[r#""1.5 years 2 weeks 0.5h""#], "P18M14DT0H1800.000000S");
    refuses(&kind, &[r#""PT0.0000001S""#, r#""1.0000000001 s""#], TooPrecise);
    refuses(&kind, &[r#""P2147483648D""#, r#""PT1e30S""#], OutOfRange);
    refuses(&kind, &["5", r#""5""#], NoEpochUnit);
    let unreadable = [r#""""#, r#""P""#, r#""1.5 months""#, r#""1 day 2""#, r#""1:2""#, r#""--1 day""#];
    refuses(&kind, &unreadable, NotInterval);
    assert_eq!(cell_with(&kind, json!({ "epoch": "us" }), "-1500000"), Ok(json!("P0M0DT0H-1.500000S")));
    let truncated = cell_with(&Type::Interval(Grain::Hour), json!({ "truncate": true }), r#""-1:59""#);
    assert_eq!(truncated, Ok(json!("P0M0DT-1H0.000000S")));
}

#[test]
fn functions_work_in_utc() {
    let part = |function: &str, kind, value| {
        cell_with(kind, json!({ "from": format!("{function}(value.a)"), "epoch": "ms" }), value)
    };
    let new_year = r#""2025-12-31T23:30:00.123456789-02:00""#;
    assert_eq!(part("date", &Type::Date, new_year), Ok(json!(DAY - 30)));
    assert_eq!(part("date", &Type::TEXT, new_year), Ok(json!("2026-01-01")));
    assert_eq!(part("year", &Type::Int16, new_year), Ok(json!(2026)));
    assert_eq!(part("month", &Type::Int8, new_year), Ok(json!(1)));
    assert_eq!(part("hour", &Type::Int32, new_year), Ok(json!(1)));
    assert_eq!(part("date", &Type::Date, "-1"), Ok(json!(-1)));
    assert_eq!(part("hour", &Type::Int32, "-1"), Ok(json!(23)));
    assert_eq!(part("year", &Type::Int32, "null"), Ok(json!(null)));
    assert_eq!(part("year", &Type::Int32, "{}"), Err(WrongType));
}
