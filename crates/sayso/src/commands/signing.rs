//! A yes at the terminal: its sentence, then the owner's key.

use anyhow::{Context, Result};
use consent::Grant;
use gate::{Gate, Key, Statement};
use ledger::GrantId;

use crate::terminal::{self, Confirm, bold, good, remark, say, typed};

/// Shows the statement's sentence, has the owner sign it, and puts it into effect.
pub(super) fn sign(gate: &Gate, statement: &Statement, confirm: Confirm) -> Result<Option<GrantId>> {
    let key = Key::of(gate.home())?;
    terminal::fold(&statement.sentence, 0).into_iter().for_each(|line| remark!(bold(line)));
    confirm.ask("Sign this?")?;
    Ok(gate.accept(&key.sign(statement)?)?)
}

/// Shows the owner what a grant means, and stores it once they have signed.
pub(super) fn sign_grant(gate: &Gate, grant: Grant, replaces: Option<GrantId>, confirm: Confirm) -> Result<GrantId> {
    let statement = gate.grant_statement(grant, replaces);
    sign(gate, &statement, confirm)?.context("the grant was not stored")
}

pub(super) fn say_granted(id: GrantId) {
    say!(good("Granted"), " as ", bold(id), ". To end it early: ", typed(format!("sayso revoke {id}")));
}
