//! Whether the hook is known to work in the version of a host that is installed here.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::Host;

const TIME_LIMIT: Duration = Duration::from_secs(15);

/// What stands against trusting the hook in a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VersionDoubt {
    /// The hook cannot guard this version.
    TooOld { found: String, needs: &'static str },
    /// Nothing is known of this version, which is older than any that was tried.
    OlderThanTried { found: String, tried: &'static str },
    /// sayso's hook has never been run in this host, or in this part of it.
    NeverRun(&'static str),
}

fn numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

impl Host {
    /// Starts the host's program, if it is on the `PATH`, to ask for its version.
    pub fn version_doubts(self) -> Vec<VersionDoubt> {
        let Some(tried) = self.facts("tested").next() else { return vec![VersionDoubt::NeverRun(self.title())] };
        let by_age = self.version().and_then(|found| match self.fact("oldest") {
            Some(needs) => (numbers(&found) < numbers(needs)).then_some(VersionDoubt::TooOld { found, needs }),
            None => (numbers(&found) < numbers(tried)).then_some(VersionDoubt::OlderThanTried { found, tried }),
        });
        by_age.into_iter().chain(self.fact("untested").map(VersionDoubt::NeverRun)).collect()
    }

    fn version(self) -> Option<String> {
        let mut program = Command::new(self.on_path()?);
        program.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, started) = (program.spawn().ok()?, Instant::now());
        while child.try_wait().ok()?.is_none() {
            if started.elapsed() > TIME_LIMIT {
                let _ = child.kill().and_then(|()| child.wait());
                return None;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let mut said = [0; 256];
        let length = std::io::Read::read(&mut child.stdout?, &mut said).ok()?;
        let said = String::from_utf8_lossy(&said[..length]).into_owned();
        let mut words =
            said.split(|next: char| !next.is_ascii_digit() && next != '.').map(|word| word.trim_matches('.'));
        words.find(|word| numbers(word).len() >= 3).map(str::to_owned)
    }
}
