//! `--embedded`, which needs no broker.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::Duration;

use tempfile::NamedTempFile;

use super::assert_says;
use crate::support::{Process, Run, duly};

fn embedded(words: &str) -> Command {
    duly(&format!("127.0.0.1:{}", testbed::free_port()), &format!("run --embedded {words}"))
}

#[test]
fn orders_are_printed_with_no_broker() {
    let orders = "order1\norder2\norder3\n";
    assert_eq!(embedded("- -t orders -g order_group -e").run_with(orders).success(), orders);
    assert_eq!(embedded(r"- -K: -f %k=%s\n -- tr a-z A-Z").run_with("a:b\n").success(), "a=B\n");
    assert_eq!(embedded("-").run().success(), "");
}

/// The cluster keeps 5 MiB. These are 40 MB, in records large and small.
fn large_input(sizes: &[usize]) -> Vec<String> {
    let count = 40_000_000 / sizes.iter().sum::<usize>() * sizes.len();
    (0..count).map(|index| format!("{index} {}", "x".repeat(sizes[index % sizes.len()]))).collect()
}

#[test]
fn a_slow_handler_loses_nothing_to_retention() {
    let input = large_input(&[2_090_000, 2_090_000, 10, 900_000, 900_000, 900_000, 900_000, 100]);
    let mut command = embedded("- --buffer 1MiB -- sh -c");
    let sizes = command.arg("sleep 0.02; wc -c").run_with(input.join("\n")).success();
    let sizes: Vec<usize> = sizes.split_whitespace().map(|size| size.parse().unwrap()).collect();
    assert_eq!(sizes, input.iter().map(String::len).collect::<Vec<_>>());
}

#[test]
fn a_slow_reader_loses_nothing_to_retention() {
    let (input, file) = (large_input(&[300]), NamedTempFile::new().unwrap());
    std::fs::write(&file, input.join("\n")).unwrap();
    let (reader, writer) = std::io::pipe().unwrap();
    let process = Process::start_into(embedded("").arg(file.path()).args(["--buffer", "256KiB"]), writer);
    let mut printed = BufReader::new(reader).lines();
    for (index, line) in input.iter().enumerate() {
        if index % 30_000 == 1 {
            std::thread::sleep(Duration::from_millis(200));
        }
        assert_eq!(printed.next().transpose().unwrap().as_ref(), Some(line));
    }
    assert!(printed.next().is_none());
    process.wait().success();
}

#[test]
fn a_record_that_the_cluster_would_drop_is_refused() {
    let exit = embedded("-").run_with(format!("first\n{}\nthird\n", "x".repeat(6_000_000)));
    assert_eq!(exit.stdout, "first\n");
    assert_says(&exit.failure(1), &["record 2 is over the 2 MiB"]);
}

#[test]
fn a_held_record_ends_the_run() {
    let exit = embedded("- --attempts 1 -- grep -v bad").run_with("good\nbad\nlater\n");
    assert_eq!(exit.stdout, "good\n");
    assert_says(&exit.failure(1), &["input:0:1 is held"]);
}

#[cfg(feature = "http")]
#[test]
fn a_bad_sink_is_reported_even_with_no_input() {
    let error = embedded("- --to http://[").run().failure(2);
    assert_says(&error, &["URL is not valid"]);
}
