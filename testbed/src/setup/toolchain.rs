//! The toolchains that are taken from `PATH`, since Debian's are too old.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{find_program, output};

/// A program, and the oldest version of it that the project supports.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Toolchain {
    program: &'static str,
    pub(super) oldest: &'static str,
}

pub(crate) const JAVAC: Toolchain = Toolchain { program: "javac", oldest: "25" };
pub(crate) const MAVEN: Toolchain = Toolchain { program: "mvn", oldest: "3.10" };
pub(crate) const PYTHON: Toolchain = Toolchain { program: "python3", oldest: "3.15" };

impl Toolchain {
    /// Where it is. This runs it, to learn its version.
    pub(crate) fn require(self) -> Result<PathBuf> {
        let needed =
            format!("the tests need `{}` on PATH, in version {} or later", self.program, self.oldest);
        let path = find_program(self.program).with_context(|| needed.clone())?;
        let text = output(Command::new(&path).arg("--version"))?;
        let found = text.split_whitespace().find(|word| !numbers(word).is_empty()).unwrap_or_default();
        ensure!(numbers(found) >= numbers(self.oldest), "{needed}, but {} is {found}", path.display());
        Ok(path)
    }
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number_and_an_old_one_is_named() {
        assert!(numbers("3.9.16") < numbers("3.10") && numbers("3.10") <= numbers("3.10.0-rc1"));
        let error = Toolchain { oldest: "3.100", ..PYTHON }.require().unwrap_err().to_string();
        assert!(error.contains("version 3.100 or later, but") && error.contains("python3 is 3."), "{error}");
    }
}
