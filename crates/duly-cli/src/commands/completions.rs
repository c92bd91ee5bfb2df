use crate::print;

/// Print a script that completes duly's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  duly completions bash > ~/.local/share/bash-completion/completions/duly")]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(crate) fn execute(args: &Args, mut command: clap::Command) -> anyhow::Result<()> {
    // Written straight to a pipe that has closed, it would panic.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "duly", &mut script);
    print::write(&String::from_utf8_lossy(&script)).map(drop)
}
