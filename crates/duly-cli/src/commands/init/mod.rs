mod import;
mod spring;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use duly::Error;

use self::import::Import;
use crate::connection::{BROKERS, Connection};
use crate::print;

const TEMPLATE: &str = include_str!("template.toml");

/// Write a commented pipeline file, from scratch or from a Spring application's settings
///
/// What -b, -F and -X give goes into its [kafka], with a variable in place of each secret.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  duly init -t orders -g billing > orders.toml\n  \
    duly init orders.toml -t orders --from src/main/resources/application.yml")]
pub(crate) struct Args {
    /// Where to write it, unless that exists [default: stdout]
    file: Option<PathBuf>,
    /// A topic to read
    #[arg(short, long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// The consumer group
    #[arg(short, long, short_alias = 'G')]
    group: Option<String>,
    /// Import the connection, group and nearest guarantee from application.yml or application.properties
    #[arg(long, value_name = "SPRING_FILE")]
    from: Option<PathBuf>,
    /// Also read that file's documents for this Spring profile
    #[arg(long, value_name = "NAME", requires = "from")]
    profile: Vec<String>,
}

pub(crate) fn execute(args: Args, connection: &Connection) -> anyhow::Result<()> {
    let mut import = match &args.from {
        Some(path) => Import::of(spring::read(path, &args.profile)?),
        None => Import::default(),
    };
    if !connection.sets.is_empty() {
        return Err(Error::config("init takes no --set; edit the file that it writes").into());
    }
    import.connect(&connection.properties()?)?;
    if !args.topics.is_empty() {
        import.set("topics", args.topics);
    } else if args.from.is_some() {
        import.notes.push("the topic is a placeholder; Spring has it in @KafkaListener".into());
    }
    args.group.into_iter().for_each(|group| import.set("group", group));
    let text = render(&import);
    import.notes.iter().for_each(|note| tracing::warn!("{note}"));
    let Some(path) = args.file else { return print::lines(text.lines().map(String::from)).map(drop) };
    let written = File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Error::config(format!("cannot create {}: {error}", path.display())))?;
    tracing::info!("wrote {0}; check it with duly validate {0}", path.display());
    Ok(())
}

/// The template, with each setting in place of the first line that has its key, comment or not.
fn render(import: &Import) -> String {
    let mut settings = import.settings.clone();
    let mut text = String::new();
    for line in TEMPLATE.lines() {
        let key = line.trim_start_matches("# ").split(" = ").next().unwrap_or_default();
        if key == format!("\"{BROKERS}\"") {
            if import.kafka.get(BROKERS).is_none() {
                text.extend([line, "\n"]);
            }
            let quoted = |text: &str| toml::Value::from(text).to_string();
            text.extend(
                import.kafka.iter().map(|(name, value)| format!("{} = {}\n", quoted(name), quoted(value))),
            );
        } else if let Some(value) = settings.remove(key) {
            let remark =
                line.split_once("  # ").map(|(_, remark)| format!("  # {remark}")).unwrap_or_default();
            text.extend([format!("{:38}{remark}", format!("{key} = {value}")).trim_end(), "\n"]);
        } else {
            text.extend([line, "\n"]);
        }
    }
    if !import.notes.is_empty() {
        text += "\n# About the import:\n";
        text.extend(import.notes.iter().map(|note| format!("# - {}\n", crate::log::printable(note))));
    }
    text
}
