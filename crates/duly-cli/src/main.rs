//! The `duly` command. Data goes to stdout and all else to stderr. It exits with 0 when done, 1 on
//! failure and 2 on bad usage or configuration.

mod commands;
mod connection;
mod handler;
mod input;
mod listen;
mod log;
mod pipeline;
mod print;
mod progress;
mod signal;
mod subject;
mod values;

use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, Parser, Subcommand};

/// Takes records from Kafka to a handler and a destination, and keeps the delivery guarantee.
#[derive(Parser)]
#[command(name = "duly", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: connection::Connection,
    /// Log what the Kafka client does too
    #[arg(short, long, global = true, help_heading = "Everywhere")]
    verbose: bool,
    /// The form of the log on stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", help_heading = "Everywhere")]
    log: log::Format,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<commands::run::Args>),
    Produce(commands::produce::Args),
    Tail(commands::tail::Args),
    Status(commands::status::Args),
    Seek(commands::seek::Args),
    Replay(commands::replay::Args),
    #[command(subcommand)]
    Dlq(commands::dlq::Command),
    Doctor(commands::doctor::Args),
    Validate(commands::validate::Args),
    Init(commands::init::Args),
    Demo(commands::demo::Args),
    Completions(commands::completions::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let log = log::init(cli.log, cli.verbose);
    let result = execute(cli);
    log.summarise();
    let Err(error) = result else { return ExitCode::SUCCESS };
    tracing::error!("{error:#}");
    let is_config = error.downcast_ref::<duly::Error>().is_some_and(duly::Error::is_config);
    ExitCode::from(if is_config { 2 } else { 1 })
}

fn execute(mut cli: Cli) -> anyhow::Result<()> {
    cli.connection.only_looks = match &cli.command {
        Command::Dlq(command) => !matches!(command, commands::dlq::Command::Redrive(_)),
        command => {
            matches!(command, Command::Tail(_) | Command::Status(_) | Command::Seek(_) | Command::Doctor(_))
        }
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(async {
        let signals = signal::Signals::listen()?;
        let command = async {
            match cli.command {
                Command::Run(args) => commands::run::execute(*args, &cli.connection, &signals).await,
                Command::Tail(args) => commands::tail::execute(args, &cli.connection, &signals).await,
                Command::Replay(args) => commands::replay::execute(args, &cli.connection, &signals).await,
                Command::Dlq(command) => commands::dlq::execute(command, &cli.connection, &signals).await,
                Command::Produce(args) => commands::produce::execute(args, &cli.connection, &signals).await,
                Command::Status(args) => signals
                    .unless_first(commands::status::execute(args, &cli.connection))
                    .await
                    .unwrap_or(Ok(())),
                Command::Seek(args) => commands::seek::execute(args, &cli.connection).await,
                Command::Doctor(args) => commands::doctor::execute(args, &cli.connection).await,
                Command::Validate(args) => commands::validate::execute(args, &cli.connection).await,
                Command::Init(args) => commands::init::execute(args, &cli.connection),
                Command::Completions(args) => commands::completions::execute(&args, Cli::command()),
                Command::Demo(args) => commands::demo::execute(args).await,
            }
        };
        tokio::select! {
            result = command => result,
            () = signals.second() => Err(anyhow::anyhow!("aborted by a second signal")),
        }
    });
    // Dropping the tasks ends their commands. A write to a stalled stdout is not waited for.
    runtime.shutdown_timeout(Duration::from_millis(500));
    result
}
