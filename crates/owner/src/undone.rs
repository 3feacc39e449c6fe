//! The record of what came of an undo, and the words for it.

use gate::Result;
use ledger::{Book, Event, Item, ItemId, UndoResult};

/// How an action stands after attempts to undo it. `None` when there has been none.
pub fn describe(item: &Item) -> Option<String> {
    Some(match &item.body.last_undo {
        None => item.undone_at.map(|_| "undone")?.into(),
        Some(UndoResult::Whole { .. }) => "undone".into(),
        Some(UndoResult::Partial { put_back, left, .. }) if left.is_empty() => {
            format!("undone for the paths that you chose: put back {put_back}")
        }
        Some(UndoResult::Partial { put_back, left, .. }) => {
            format!("partly undone: put back {put_back}, but not {left}")
        }
        Some(UndoResult::Proposed { url }) => format!("it stands until you merge the revert: {url}"),
        Some(UndoResult::Failed { why }) => format!("not undone: {why}"),
        Some(UndoResult::TakenBack { is_whole: true }) => "in effect again: its undo was taken back".into(),
        Some(UndoResult::TakenBack { is_whole: false }) => {
            "partly in effect again: some of its undo was taken back".into()
        }
    })
}

/// Whether nothing of the action is left.
pub fn is_whole(item: &Item) -> bool {
    item.undone_at.is_some() && matches!(item.body.last_undo, None | Some(UndoResult::Whole { .. }))
}

/// The action that takes its last undo back.
pub fn redo(item: &Item) -> Option<ItemId> {
    match item.body.last_undo {
        Some(UndoResult::Whole { redo } | UndoResult::Partial { redo, .. }) => redo,
        _ => None,
    }
}

pub(crate) fn record(book: &Book<'_>, job: &str, id: ItemId, result: UndoResult) -> Result<()> {
    let is_whole = matches!(result, UndoResult::Whole { .. });
    let has_changed = is_whole || matches!(result, UndoResult::Partial { .. });
    let Some(item) = set(book, id, result)? else { return Ok(()) };
    if !is_whole {
        book.log(Some(job), None, &Event::new("undo", describe(&item).unwrap_or_default(), [id]))?;
    }
    // Undoing an undo brings back what that undid, which may have been an undo too.
    let (mut next, mut is_back) = (item.body.undoes.filter(|_| has_changed), true);
    while let Some(earlier) = next {
        let result =
            if is_back || !is_whole { UndoResult::TakenBack { is_whole } } else { UndoResult::Whole { redo: None } };
        next = set(book, earlier, result)?.and_then(|item| item.body.undoes);
        is_back = !is_back;
    }
    Ok(())
}

/// `None` if the action has been pruned.
fn set(book: &Book<'_>, id: ItemId, result: UndoResult) -> Result<Option<Item>> {
    let Some(mut item) = book.item(id)? else { return Ok(None) };
    match result {
        // A second revert would only open a second pull request.
        UndoResult::Whole { .. } | UndoResult::Proposed { .. } => book.mark_undone(id)?,
        UndoResult::TakenBack { .. } => book.mark_not_undone(id)?,
        UndoResult::Partial { .. } | UndoResult::Failed { .. } => {}
    }
    item.body.last_undo = Some(result);
    book.update_item(id, &item.body)?;
    Ok(Some(item))
}
