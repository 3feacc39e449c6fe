//! What a run's reads carry out. An address and its headers can hold anything, so those that go to hosts where a
//! stranger may see them come out of one small budget.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use consent::glob;

use crate::locked;

pub const READ_BUDGET: usize = 64 << 10;
/// Naming one of some thousands of earlier pieces tells no more than this.
const REPEAT_COST: usize = 2;

#[derive(Default)]
pub(crate) struct Outgoing(Mutex<Sent>);

#[derive(Clone, Debug, Default)]
pub struct Sent {
    pub bytes: usize,
    pub hosts: BTreeSet<String>,
    /// A read did not fit.
    pub ran_out: bool,
    pieces: HashSet<Vec<u8>>,
}

pub(crate) fn is_catalogued(host: &str) -> bool {
    let fits = |pattern: &str| {
        let is_part = |(choices, part): (&str, &str)| choices.split('|').any(|choice| glob::matches(choice, part));
        pattern.split('.').count() == host.split('.').count() && pattern.split('.').zip(host.split('.')).all(is_part)
    };
    ["code", "packages", "models"].into_iter().flat_map(|kind| catalog::list("free-reads").words(kind)).any(fits)
}

/// Go's proxy asks the host that a module's path begins with, and anyone can have one.
pub(crate) fn is_passed_on(host: &str, path: &str) -> bool {
    let is_listed = |key, word: &str| catalog::list("free-reads").words(key).any(|listed| listed == word);
    if !is_listed("go-proxies", host) {
        return false;
    }
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let mut parts = path.split('/').skip_while(|part| ["", "sumdb", "sum.golang.org", "lookup"].contains(part));
    parts.next().is_some_and(|first| !is_listed("go-paths", first)) || parts.any(|part| part == "..")
}

impl Outgoing {
    /// Says whether the pieces fit. One that was sent before is nearly free, as a client's usual headers are.
    pub(crate) fn take<'a>(&self, host: &'a str, pieces: impl Iterator<Item = &'a [u8]>) -> bool {
        let mut sent = locked(&self.0);
        let pieces: Vec<_> = pieces.chain([host.as_bytes()]).collect();
        let cost = |piece: &&[u8]| if sent.pieces.contains(*piece) { REPEAT_COST } else { piece.len() + 1 };
        let bytes = sent.bytes + pieces.iter().map(cost).sum::<usize>();
        sent.ran_out |= bytes > READ_BUDGET;
        if bytes <= READ_BUDGET {
            sent.bytes = bytes;
            sent.pieces.extend(pieces.into_iter().map(<[u8]>::to_vec));
            sent.hosts.insert(host.into());
        }
        bytes <= READ_BUDGET
    }

    /// For a read that a grant allows.
    pub(crate) fn note(&self, host: &str) {
        locked(&self.0).hosts.insert(host.into());
    }

    pub(crate) fn sent(&self) -> Sent {
        locked(&self.0).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::is_catalogued;

    #[test]
    fn a_host_that_anyone_can_have_is_not_catalogued() {
        for host in
            ["registry.npmjs.org", "bedrock-runtime.eu-west-1.amazonaws.com", "us-east5-aiplatform.googleapis.com"]
        {
            assert!(is_catalogued(host), "{host}");
        }
        let anyones = "a.github.io bedrock-runtime.us-a.s3.amazonaws.com storage.googleapis.com a.openai.azure.com \
            a-aiplatform.storage.googleapis.com github.com.example.com ntfy.sh";
        assert_eq!(anyones.split_whitespace().find(|host| is_catalogued(host)), None);
    }
}
