use anyhow::ensure;
use duly::{Error, Finding, Group, Level};

use crate::connection::{BROKERS, Connection};
use crate::print;
use crate::subject::Subject;
use crate::values::Guarantee;

/// Say whether the cluster can keep the promise, and the fix for each finding
///
/// It exits with 1 on a risk, and changes nothing.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly doctor orders.toml\n  duly doctor -t orders -g billing")]
pub(crate) struct Args {
    #[command(flatten)]
    subject: Subject,
    /// The dead-letter topic
    #[arg(long, value_name = "TOPIC")]
    dead_letter: Option<String>,
    /// Print each finding as a line of JSON
    #[arg(long, short_alias = 'J')]
    json: bool,
}

pub(crate) async fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let pipeline = args.subject.load(connection)?;
    let group = match pipeline.group() {
        Some(_) => pipeline.with_progress(pipeline.connect().await?).await?,
        None if pipeline.topics.is_empty() => {
            return Err(Error::config("name a pipeline file, a topic with -t or a group with -g").into());
        }
        None => Group::connect(&pipeline.member("")).await?,
    };
    if pipeline.sink.kafka.0.contains_key(BROKERS) {
        tracing::warn!("the sink's cluster is not checked; do that with duly doctor -b BROKERS -t TOPIC");
    }
    let (output, dead_letters) =
        (pipeline.output_topic(), args.dead_letter.or(pipeline.dead_letter.topic.clone()));
    let transactions = output.is_some() && pipeline.guarantee == Some(Guarantee::ExactlyOnce);
    let findings = group.examine(output, dead_letters.as_deref(), transactions).await?;
    if args.json {
        findings.iter().try_for_each(|finding| print::json(finding).map(drop))?;
    } else {
        print::lines(findings.iter().flat_map(lines))?;
    }
    let risks = findings.iter().filter(|finding| finding.level == Level::Risk).count();
    ensure!(
        risks == 0,
        "the cluster may not keep the promise: {risks} of {} findings are risks",
        findings.len()
    );
    tracing::info!("no risk found");
    Ok(())
}

fn lines(Finding { level, subject, text, fix, .. }: &Finding) -> impl Iterator<Item = String> {
    let fix = (!fix.is_empty()).then(|| format!("{:9}fix: {fix}", ""));
    [format!("{:9}{subject}: {text}", print::word(level))].into_iter().chain(fix)
}
