//! Apache Spark, whose Delta Lake shares no code with ours. It is slow to start, so a process has one.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use crate::must;
use crate::setup::{JavaProject, workspace};

const FLAGS: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m", "-Xmx2g"];

/// It exits when this process does, since its stdin then closes.
static SPARK: LazyLock<Mutex<(ChildStdin, BufReader<ChildStdout>)>> = LazyLock::new(|| must(start()).into());

pub(crate) fn project() -> Result<JavaProject> {
    let dir = workspace().join("testbed/spark");
    JavaProject::build("spark-sql", &dir.join("pom.xml"), &[dir])
}

fn start() -> Result<(ChildStdin, BufReader<ChildStdout>)> {
    let mut java = project()?.command(FLAGS, "SparkSql");
    java.env("SPARK_LOCAL_IP", "127.0.0.1").current_dir(workspace().join("target/testbed"));
    let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = process.stdin.take().zip(process.stdout.take()).context("its streams are piped")?;
    Ok((input, BufReader::new(output)))
}

/// Runs a statement, and gives its rows as lines with a bar between columns.
#[track_caller]
pub fn spark(sql: &str) -> String {
    must(run(sql).with_context(|| format!("Spark cannot run {sql}")))
}

fn run(sql: &str) -> Result<String> {
    let ((input, output), mut rows) = (&mut *SPARK.lock(), Vec::new());
    writeln!(input, "{}", sql.replace('\n', " "))?;
    for line in output.lines() {
        let line = line?;
        match line.split_once(' ') {
            Some(("row", row)) => rows.push(row.to_owned()),
            Some(("error", error)) => bail!("{error}"),
            _ if line == "ok" => return Ok(rows.join("\n")),
            _ => bail!("Spark printed {line:?}"),
        }
    }
    bail!("Spark has exited")
}
