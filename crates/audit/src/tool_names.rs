//! What a tool with no body to read does, going by its name: a library's tool, a remote one, or a stub.

use crate::model::Stakes;
use crate::words::{self, COMMITS, DESTROYS, READS, RUNS_COMMANDS, SENDS, WRITES};

pub(crate) fn stakes_by_name(name: &str) -> Option<Stakes> {
    let one_way = SENDS | DESTROYS | COMMITS | RUNS_COMMANDS;
    let verb = (READS | WRITES | words::DRAFTS | one_way).first_in(name);
    let is = |list| verb.is_some_and(|verb| verb.overlaps(list));
    Some(match () {
        () if is(READS) => Stakes::Read,
        () if words::MEMORY.within(name) => Stakes::Memory,
        () if words::DRAFTS.within(name) && !is(SENDS | COMMITS | DESTROYS) => Stakes::Draft,
        // Telling the owner reaches nobody else.
        () if words::TELLS_OWNER.within(name) && !words::OUTSIDE_PARTY.within(name) => Stakes::Draft,
        () if is(one_way) || is(WRITES) && words::OUTWARD.within(name) => Stakes::OneWay,
        () if is(WRITES) => Stakes::Reversible,
        () => return None,
    })
}
