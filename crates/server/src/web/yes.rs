//! A yes in the browser: the sentence, the passkey's signature of it, and handing both to the gate.

use gate::{Claim, Passkey, Statement, time};
use maud::{Markup, html};

use super::layout::plain;
use super::visit::{Fault, Visit};

/// A signature that was held back for longer than this no longer says what its owner wants.
const STATEMENT_LIFE: consent::Time = time::HOUR;

/// `ceremony` is whatever the form must ask first.
pub(super) fn form(
    visit: &Visit,
    action: &str,
    statement: &Statement,
    verb: &str,
    ceremony: &Markup,
) -> Result<Markup, Fault> {
    let (text, origin) =
        (statement.text()?, visit.address.as_ref().map(|address| address.origin()).unwrap_or_default());
    let passkeys = visit.gate.passkeys()?.into_iter().map(|enrolled| enrolled.passkey);
    let usable: Vec<_> = passkeys.filter(|key| key.origin == origin).map(|key| key.credential).collect();
    Ok(html! {
        p.sentence { (plain(&statement.sentence)) }
        @if usable.is_empty() {
            p.banner.hard { span { "A yes needs a passkey. To add one, run " code { "sayso passkey add --url " (origin) } } }
        } @else {
            form method="post" action=(action) data-challenge=(Passkey::challenge(&text)) data-passkeys=(usable.join(" ")) {
                input type="hidden" name="statement" value=(text);
                input type="hidden" name="assertion";
                (ceremony)
                button.primary { (verb) " with passkey" }
                p.problem role="alert" {}
                noscript { p { "A passkey needs JavaScript." } }
            }
        }
    })
}

/// Puts the posted statement into effect, if `is_meant` says that it is the kind that this page asks for.
pub(super) fn accept(visit: &Visit, is_meant: impl FnOnce(&Claim) -> bool) -> Result<Claim, Fault> {
    let posted = visit.field("statement").zip(visit.field("assertion"));
    let (text, assertion) = posted.ok_or_else(|| Fault::refused("a yes needs your passkey"))?;
    let signed = Passkey::signed(text.into(), assertion.into());
    let statement = visit.gate.verify(&signed)?;
    if !is_meant(&statement.claim) {
        return Err(Fault::refused("that signature is for something else"));
    }
    if (time::now() - statement.issued).abs() > STATEMENT_LIFE {
        return Err(Fault::refused("that page was open for over an hour; open it again"));
    }
    Ok(visit.gate.accept(&signed).map(|_| statement.claim)?)
}
