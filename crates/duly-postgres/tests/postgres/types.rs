//! Each value is compared with what the server makes of an SQL constant.

use duly_postgres::Mode;

use crate::support::Case;

const TYPES: &str =
    "CREATE TYPE mood AS ENUM ('sad', 'ok, \"so\"'); CREATE DOMAIN cents AS numeric(6,2) CHECK (VALUE > 0);
    CREATE DOMAIN price AS cents; CREATE DOMAIN tags AS varchar(3)[]; CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN cash AS money; CREATE DOMAIN whole AS interval(0); CREATE DOMAIN clock AS time(0);
    CREATE DOMAIN clocks AS timetz(1)[]; CREATE TYPE entry AS (note text, p cents, days daterange, at clock[])";

/// A type, its JSON and its text in SQL.
type Sample = (&'static str, &'static str, &'static str);

/// A type, its JSON and its constant.
type Column = (String, String, String);

const BINARY: &[Sample] = &[
    ("bool", "true", "t"),
    ("int2", "-32768", "-32768"),
    ("int4", "\"12\"", "12"),
    ("int8", "9223372036854775807", "9223372036854775807"),
    ("float4", "1.1", "1.1"),
    ("float8", "5", "5"),
    ("float8", "\"-Infinity\"", "-Infinity"),
    ("numeric", "-0.000012300", "-0.000012300"),
    ("numeric(10,3)", "1234.5", "1234.5"),
    ("numeric(10,8)", "0.00000001", "0.00000001"),
    ("numeric(50,2)", "1e45", "1e45"),
    ("text", r#""é\t\\ \"'""#, "é\t\\ \"'"),
    ("varchar(3)", "\"äöü\"", "äöü"),
    ("char(4)", "\"ab\"", "ab"),
    ("bytea", "\"AP8=\"", r"\x00ff"),
    ("uuid", "\"00112233-4455-6677-8899-aabbccddeeff\"", "00112233445566778899aabbccddeeff"),
    ("json", r#"{"a": [1]}"#, r#"{"a": [1]}"#),
    ("jsonb", r#"{"b":"\"","a":null}"#, r#"{"a":null,"b":"\""}"#),
    ("date", "\"1969-12-31\"", "1969-12-31"),
    ("time", "\"23:59:59.999999\"", "23:59:59.999999"),
    ("timestamp(3)", "\"0001-01-01T00:00:00.125\"", "0001-01-01 00:00:00.125"),
    ("timestamptz", "\"2026-01-31T09:00:00.000001+02:00\"", "2026-01-31 07:00:00.000001Z"),
    ("mood", r#""ok, \"so\"""#, "ok, \"so\""),
    ("price", "9.5", "9.5"),
];

const ARRAYS: &[Sample] = &[
    ("int[]", "[]", "{}"),
    ("text[]", r#"["NULL","","{,}"]"#, r#"{"NULL","","{,}"}"#),
    ("tags", r#"["abc"]"#, "{abc}"),
];

const TEXTUAL: &[Sample] = &[
    ("inet", "\"10.0.0.1/8\"", "10.0.0.1/8"),
    ("interval", "\"P1DT2H\"", "1 day 2 hours"),
    ("int4range", "\"[1,5]\"", "[1,6)"),
    ("bit(3)", "\"101\"", "101"),
    ("timetz", "\"09:00+02\"", "09:00+02"),
    ("pair", "\"(1,x)\"", "(1,x)"),
    ("money", "-92233720368547758.08", "-92233720368547758.08"),
    ("cash", "\"1.5e1\"", "15"),
    ("interval", "\"P-1Y2DT-2000000000H-0.000001S\"", "-1 year +2 days -2000000000:00:00.000001"),
    ("interval day to minute", "\"1 mon 02:03\"", "1 mon 2 hours 3 minutes"),
    ("whole", "\"2.000 s\"", "2 s"),
    ("timetz(1)", "\"09:00:00.50Z\"", "09:00:00.5+00"),
    ("name", "\"é\"", "é"),
    ("tstzrange", r#""[\"2026-01-31 09:00:00+02\",infinity)""#, "[2026-01-31 07:00Z,infinity)"),
    ("daterange", "\"empty\"", "empty"),
    (
        "entry",
        r#""(\"1.239,\"\"\",1.20,\"[2026-01-31,)\",\"{09:00,NULL}\")""#,
        r#"("1.239,""",1.2,"[2026-01-31,)","{09:00,NULL}")"#,
    ),
];

/// Loads each sample, alone and in an array, with a row of nulls, and in enough rows for a `COPY`.
fn check(mode: Mode, scalars: &[Sample], others: &[Sample]) -> Case {
    let constant = |text: &str, kind: &str| format!("$${text}$$::{kind}");
    let plain = scalars
        .iter()
        .chain(others)
        .map(|(k, json, text)| (k.to_string(), json.to_string(), constant(text, k)));
    let arrays = scalars.iter().map(|(kind, json, text)| {
        (
            format!("{kind}[]"),
            format!("[{json},null]"),
            format!("ARRAY[{}, NULL]::{kind}[]", constant(text, kind)),
        )
    });
    let columns: Vec<_> = plain.chain(arrays).enumerate().collect();
    let each = |part: &dyn Fn(usize, &Column) -> String| -> String {
        columns.iter().map(|(index, column)| part(*index, column)).collect()
    };
    let case = Case::new(&format!(
        "{TYPES}; CREATE TABLE t (id int PRIMARY KEY, via text DEFAULT split_part(current_query(), ' ', 1) {})",
        each(&|index, (kind, ..)| format!(", c{index} {kind}"))
    ));
    case.sql(&format!(
        "ALTER DATABASE {} SET timezone = 'Asia/Tokyo'",
        case.sql("SELECT current_database()")
    ));
    let fields = each(&|index, (_, json, _)| format!(r#","c{index}":{json}"#));
    case.produce((0..300).map(|id| format!(r#"{{"id":{id}{}}}"#, if id == 7 { "" } else { &fields })));
    case.load(case.table().mode(mode)).unwrap();
    case.assert_letters(&[]);
    let wrong = each(&|i, (kind, _, sql)| {
        format!(
            "CASE WHEN c{i}::text IS DISTINCT FROM CASE WHEN id <> 7 THEN ({sql})::text END THEN '{kind}: ' || coalesce(c{i}::text, '') END,"
        )
    });
    assert_eq!(case.sql(&format!("SELECT concat({wrong} ''), count(*) FROM t GROUP BY 1")), "|300");
    case
}

#[test]
fn common_types_travel_by_copy() {
    let case = check(Mode::Insert, BINARY, ARRAYS);
    assert_eq!(case.sql("SELECT bool_or(via = 'COPY') FROM t"), "t");
}

#[test]
fn common_types_travel_as_parameters() {
    check(Mode::Upsert, BINARY, ARRAYS);
}

#[test]
fn the_server_parses_other_types() {
    check(Mode::Insert, TEXTUAL, &[("int[][]", "[[1,2],[3,null]]", "{{1,2},{3,NULL}}")]);
}

#[test]
fn numbers_keep_every_digit() {
    let case = Case::new("CREATE TABLE t (written text, free numeric, fixed numeric(38,17))");
    let mut random = fastrand::Rng::with_seed(1);
    case.produce((0..2000).map(|index| {
        let (whole, scale) = (random.u64(..) >> random.u32(..64), random.usize(..18));
        let fraction: String =
            (0..scale).map(|_| if random.bool() { '0' } else { random.digit(10) }).collect();
        let number = format!("{}{whole}{}{fraction}", ["", "-"][index % 2], if scale > 0 { "." } else { "" });
        format!(r#"{{"written":"{number}","free":{number},"fixed":{number}}}"#)
    }));
    case.load(case.table()).unwrap();
    assert_eq!(case.sql("SELECT count(*) FROM t WHERE free = written::numeric AND fixed = free"), "2000");
}

#[test]
fn nothing_is_cut_or_rounded() {
    let case = Case::new(&format!(
        "{TYPES}; CREATE TABLE t (p price, g tags, b bit(3), n numeric, m mood, c \"char\")"
    ));
    let huge = format!(r#"{{"n":"1{}"}}"#, "0".repeat(140_000));
    case.produce([
        r#"{"p":1.239}"#,
        r#"{"p":-1}"#,
        r#"{"g":["abcd"]}"#,
        r#"{"b":"1010"}"#,
        &huge,
        r#"{"m":"glad"}"#,
        r#"{"c":"hello"}"#,
    ]);
    case.load(case.table()).unwrap();
    case.assert_letters(&[
        (0, "1.239"),
        (1, "cents"),
        (2, "too long"),
        (3, "length 4"),
        (4, "numeric"),
        (5, "glad"),
        (6, "too long"),
    ]);
    assert_eq!(case.sql("TABLE t"), "");
}

#[test]
fn what_the_server_would_round_in_silence_fails_by_column_and_value() {
    let long = format!("\"{}\"", "é".repeat(32));
    let samples = [
        ("money", "1.005"),
        ("money", r#""1,5""#),
        ("money[]", "[1.005]"),
        ("cash", "1.005"),
        ("cash[]", "[1.005]"),
        ("interval", r#""PT0.0000001S""#),
        ("interval", r#""1.01 years""#),
        ("interval", "1500000"),
        ("interval(0)", r#""PT1.5S""#),
        ("interval(2)[]", r#"["PT1.555S"]"#),
        ("interval year", r#""P13M""#),
        ("interval year to month", r#""P1M1D""#),
        ("interval day", r#""48 hours""#),
        ("interval hour", r#""1:30""#),
        ("interval hour to minute", r#""PT61S""#),
        ("interval day to second(1)", r#""PT0.15S""#),
        ("whole", r#""PT1.5S""#),
        ("whole[]", r#"["PT1.5S"]"#),
        ("timetz", r#""09:00:00.0000001Z""#),
        ("timetz", r#""09:00""#),
        ("timetz", r#""23:59:60Z""#),
        ("timetz(0)", r#""09:00:00.5+02""#),
        ("clocks", r#"["09:00:00.55Z"]"#),
        ("clocks[]", r#"["{09:00:00.55Z}"]"#),
        ("time(0)", r#""09:00:00.5""#),
        ("time(0)[]", r#"["09:00:00.5"]"#),
        ("clock[]", r#"["09:00:00.5"]"#),
        ("name", &long),
        ("\"char\"", r#""é""#),
        ("daterange", r#""[2026-01-31 10:00,)""#),
        ("tsrange", r#""[2026-01-31 10:00+02,)""#),
        ("tstzrange[]", r#"["(,2026-01-31 10:00:00.0000001Z)"]"#),
        ("datemultirange", r#""{[2026-01-01,2026-01-02), [2026-01-31 10:00,)}""#),
        ("entry", r#""(a,1.239,,)""#),
        ("entry", r#""(a,1,,{09:00:00.5})""#),
    ];
    let columns: Vec<_> =
        samples.iter().enumerate().map(|(index, (kind, _))| format!("c{index} {kind}")).collect();
    let case = Case::new(&format!("{TYPES}; CREATE TABLE t ({})", columns.join(", ")));
    case.produce(samples.iter().enumerate().map(|(index, (_, json))| format!(r#"{{"c{index}":{json}}}"#)));
    case.load(case.table()).unwrap();
    assert_eq!(case.sql("TABLE t"), "");
    assert_eq!(case.letters().len(), samples.len());
    for ((index, error), (_, json)) in case.letters().into_iter().zip(samples) {
        let value = json.strip_prefix('[').map_or(json, |items| items.trim_end_matches(']'));
        assert!(error.contains(&format!("column `c{index}")) && error.contains(value), "{error}");
    }
}

#[test]
fn money_and_intervals_can_be_keys() {
    let case = Case::new("CREATE TABLE t (m money, i interval(0), v int, PRIMARY KEY (m, i))");
    case.produce([
        r#"{"m":1.5,"i":"PT1M","v":1}"#,
        r#"{"m":2,"i":"P1D","v":2}"#,
        r#"{"m":"1.50","i":"60 s","v":3}"#,
        r#"{"m":2,"i":"1 day"}=>"#,
    ]);
    case.load(case.table().mode(Mode::Upsert)).unwrap();
    assert_eq!(case.sql("TABLE t"), "$1.50|00:01:00|3");
}
