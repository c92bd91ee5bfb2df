//! Numbers, text and bytes, with the cases that lenient decoders get silently wrong.

use duly_rows::{Problem::*, Record, Type};
use serde_json::json;

use crate::support::{decoder, refuses, takes};

#[test]
fn integers_take_any_spelling_of_a_whole_number() {
    takes(&Type::Int32, &["12", r#""12""#, "12.0", "1.2e1", "1200E-2", r#""12.00""#], 12);
    takes(&Type::Int32, &["0", "-0", "0e99999999999999999999", "0.0e-7"], 0);
    takes(&Type::Int64, &["9007199254740993.0"], 9_007_199_254_740_993_i64);
    takes(&Type::Int64, &["-9223372036854775808"], i64::MIN);
}

#[test]
fn integers_are_never_cut_or_clamped() {
    refuses(&Type::Int64, &["1.9", "-1.9", r#""1.9""#, "1e-99999999999999999999"], Inexact);
    refuses(
        &Type::Int64,
        &["-9223372036854775809", "9223372036854775808", "1e39", "1e99999999999"],
        OutOfRange,
    );
    refuses(&Type::Int8, &["128", "-129"], OutOfRange);
    refuses(&Type::Int16, &["32768"], OutOfRange);
    refuses(&Type::Int32, &["2147483648"], OutOfRange);
    refuses(&Type::Int32, &[r#""""#, r#""007""#, r#"" 1""#, r#""1,000""#, r#""1.""#, r#""1e""#], NotNumber);
    refuses(&Type::Int32, &["true", "[1]", "{}"], WrongType);
}

#[test]
fn decimals_are_never_rounded() {
    let kind = Type::Decimal { precision: 5, scale: 2 };
    takes(&kind, &["1.23", "1.2300", r#""1.23""#, "123e-2"], "123");
    takes(&kind, &["-999.99"], "-99999");
    refuses(&kind, &["1.239"], Inexact);
    refuses(&kind, &["1000", "-1000"], OutOfRange);
    let nines = "9".repeat(38);
    takes(&Type::Decimal { precision: 38, scale: 0 }, &[&nines], nines.as_str());
    takes(&Type::Decimal { precision: 2, scale: -3 }, &["12000"], "12");
    refuses(&Type::Decimal { precision: 2, scale: -3 }, &["12500"], Inexact);
}

#[test]
fn numerics_keep_every_digit() {
    let long = format!("-{0}.{0}", "123".repeat(40));
    takes(&Type::NUMERIC, &[&long], long.as_str());
    takes(&Type::NUMERIC, &["1.50", "0.150e1", "150e-2"], "1.50");
    takes(&Type::NUMERIC, &["1.5e3"], "1500");
    takes(&Type::NUMERIC, &["-15e-4"], "-0.0015");
    takes(&Type::NUMERIC, &["-0", "0e5"], "0");
    refuses(&Type::NUMERIC, &["1e1001", "1e-1001"], OutOfRange);
    let wide = Type::Numeric { bounds: Some((78, 0)) };
    takes(&wide, &["1e77"], format!("1{}", "0".repeat(77)));
    refuses(&wide, &["1e78"], OutOfRange);
    refuses(&wide, &["0.5"], Inexact);
}

#[test]
fn floats_round_fractions_but_never_overflow_or_change_a_whole_number() {
    takes(&Type::Float32, &["0.1", r#""0.1""#], "0.1");
    takes(&Type::Float64, &["9007199254740992"], "9007199254740992");
    takes(&Type::Float64, &["1152921504606846976", "1152921504606847000"], "1152921504606847000");
    takes(&Type::Float64, &[r#""NaN""#], "NaN");
    takes(&Type::Float32, &[r#""-Infinity""#], "-inf");
    refuses(&Type::Float32, &["1e60", "1e-60"], OutOfRange);
    refuses(&Type::Float64, &["1e999", "-1e999", "1e-999"], OutOfRange);
    refuses(&Type::Float32, &["16777217"], Inexact);
    refuses(&Type::Float64, &["9007199254740993", "-9007199254740993.0"], Inexact);
    refuses(&Type::Float64, &["NaN", "Infinity", "-Infinity"], Syntax);
}

#[test]
fn booleans() {
    takes(&Type::Bool, &["true", r#""true""#], true);
    takes(&Type::Bool, &["false", r#""false""#], false);
    refuses(&Type::Bool, &["1", "0", r#""yes""#], WrongType);
}

#[test]
fn text_keeps_other_values_as_they_were_spelled() {
    for kind in [Type::TEXT, Type::Other] {
        takes(&kind, &[r#""a\n\u00e9\ud83d\ude00""#], "a\né😀");
        for value in ["1.50", "true", r#"{"b": [1]}"#] {
            takes(&kind, &[value], value);
        }
        takes(&kind, &["null"], json!(null));
        refuses(&kind, &[r#""\ud83d""#], Syntax);
    }
}

#[test]
fn text_length_counts_characters() {
    let kind = Type::Text { max_chars: Some(3) };
    takes(&kind, &[r#""é😀x""#], "é😀x");
    refuses(&kind, &[r#""abcd""#, "1234"], TooLong);
    takes(&Type::ShortText { max_bytes: 3 }, &[r#""éx""#], "éx");
    refuses(&Type::ShortText { max_bytes: 3 }, &[r#""éé""#], TooLong);
}

#[test]
fn bytes_uuids_and_json() {
    takes(&Type::Bytes, &[r#""+/8=""#, r#""+/8""#, r#""-_8""#], json!([251, 255]));
    refuses(&Type::Bytes, &[r#""a b""#, r#""a""#], NotBase64);
    refuses(&Type::Bytes, &["12"], WrongType);

    let uuid = "67e5504410b1426f9247bb680e5fe0c8";
    takes(&Type::Uuid, &[r#""67E55044-10b1-426f-9247-bb680e5fe0c8""#, &format!("{uuid:?}")], uuid);
    refuses(&Type::Uuid, &[r#""67e55044""#], NotUuid);

    for value in [r#""a\n""#, "1e999", r#"{"b": [null, 1.0]}"#] {
        takes(&Type::Json, &[value], value);
    }
    refuses(&Type::Json, &["[1,]", "nul"], Syntax);
}

#[test]
fn an_error_names_the_column_and_a_capped_value_on_one_line() {
    let mut decoder = decoder(&[("qty", Type::Int32)], json!({}));
    let value = json!({ "qty": format!("a\n{}", "x".repeat(10_000)) }).to_string();
    let error = decoder.push(&Record::new(value.as_bytes())).unwrap_err();
    assert_eq!(error.column(), Some("qty"));
    let shown = "x".repeat(78);
    assert_eq!(
        error.to_string(),
        format!(r#"column `qty` (int32) cannot take "a\n{shown}...": not a number"#)
    );
}
