//! What follows an application's action: its outcome, and its undo, which only the application can carry out.

use ledger::{Deed, Inverse, ItemId, Outcome};
use serde_json::Value;

use crate::{Error, Gate, Result};

/// The kind of an inverse whose data is the token for the application's own handler.
pub const APPLICATION_UNDO: &str = "application";

/// Whether JSON holds a number past 64 bits. It is read rounded, so an approval of it would cover its neighbours too.
pub fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(fields) => fields.values().any(may_be_rounded),
        number => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64),
    }
}

impl Gate {
    /// The first report stands, since a key that was done must never come free.
    pub fn report_outcome(&self, id: ItemId, outcome: Outcome, undo: Option<Value>) -> Result<()> {
        self.write(|book| {
            let deed = book.item(id)?.ok_or_else(|| Error::missing(format!("action {id}")))?.deed;
            let reported = undo.map(|data| Inverse { kind: APPLICATION_UNDO.into(), data });
            match deed.outcome {
                Outcome::Allowed => {
                    Ok(book.update_item(id, &Deed { outcome, inverse: deed.inverse.or(reported), ..deed })?)
                }
                earlier if earlier == outcome => Ok(()),
                _ => Err(Error::conflict(format!("another outcome has been reported for {id}"))),
            }
        })
    }
}
