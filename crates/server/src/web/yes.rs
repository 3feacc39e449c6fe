//! A yes in the browser: the sentence, the passkey's signature of it, and handing both to the gate.

use gate::{Claim, Passkey, Statement, time};
use ledger::{GrantId, Signed};
use maud::{Markup, html};

use super::markup::plain;
use super::visit::{PageError, Visit};

/// A signature that was held back for longer than this no longer says what its owner wants.
const STATEMENT_LIFE: consent::Time = time::HOUR;

pub(super) fn button(verb: &str) -> Markup {
    html! { button.primary { (verb) " with passkey" } }
}

/// `controls` are whatever the form must ask first, and its [`button`].
pub(super) fn form(visit: &Visit, action: &str, statement: &Statement, controls: &Markup) -> Result<Markup, PageError> {
    let (text, origin) =
        (statement.text()?, visit.address.as_ref().map(|address| address.origin()).unwrap_or_default());
    let passkeys = visit.gate.passkeys()?.into_iter().map(|enrolled| enrolled.passkey);
    let usable: Vec<_> = passkeys.filter(|key| key.origin == origin).map(|key| key.credential).collect();
    Ok(html! {
        p.sentence.long[statement.sentence.len() > 600] { (plain(&statement.sentence)) }
        @if usable.is_empty() {
            p.banner.hard { span { "A yes needs a passkey. To add one, run " code { "sayso passkey add --url " (origin) } } }
        } @else {
            form method="post" action=(action) data-challenge=(Passkey::challenge(&text)) data-passkeys=(usable.join(" ")) {
                input type="hidden" name="statement" value=(text);
                input type="hidden" name="assertion";
                (controls)
                p.problem role="alert" {}
                noscript { p { "A passkey needs JavaScript." } }
            }
        }
    })
}

/// A posted statement whose signature counts, and which has yet to take effect.
pub(super) struct Yes {
    pub(super) claim: Claim,
    pub(super) signed: Signed,
    issued: consent::Time,
}

pub(super) enum Accepted {
    /// With the grant that it made.
    Now(Option<GrantId>),
    /// The same form was sent twice. Nothing more was done.
    Earlier,
}

pub(super) fn for_something_else() -> PageError {
    PageError::refused("that signature is for something else")
}

impl Yes {
    pub(super) fn posted(visit: &Visit) -> Result<Self, PageError> {
        let posted = visit.field("statement").zip(visit.field("assertion"));
        let (text, assertion) = posted.ok_or_else(|| PageError::refused("a yes needs your passkey"))?;
        let signed = Passkey::signed(text.into(), assertion.into());
        let Statement { claim, issued, .. } = visit.gate.verify(&signed)?;
        Ok(Self { claim, signed, issued })
    }

    pub(super) fn accept(&self, visit: &Visit) -> gate::Result<Accepted> {
        let accepted = match (time::now() - self.issued).abs() > STATEMENT_LIFE {
            true => Err(gate::Error::forbidden("that page was open for over an hour; open it again")),
            false => visit.gate.accept(&self.signed),
        };
        match accepted {
            Err(_) if owner::history::has_accepted(&visit.gate, &self.signed)? => Ok(Accepted::Earlier),
            accepted => accepted.map(Accepted::Now),
        }
    }
}
