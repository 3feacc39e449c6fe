//! A call that a trial has come to.

use program::Node;

use super::state::{Facets, Val};
use crate::link::Env;

/// A call with what it is given.
pub(super) struct Site<'p> {
    pub(super) call: Node<'p>,
    /// The receiver, or the callee if there is none.
    pub(super) on: Val<'p>,
    pub(super) arguments: Vec<(&'p str, Val<'p>)>,
    pub(super) env: Env,
}

impl<'p> Site<'p> {
    pub(super) fn facets(&self) -> Facets {
        Val::facets_of(self.arguments.iter().map(|it| &it.1)).and(self.on.facets())
    }

    pub(super) fn first(&self) -> Val<'p> {
        self.arguments.first().map_or(Val::Unknown, |it| it.1.clone())
    }

    pub(super) fn unknown(&self) -> Val<'p> {
        if self.facets().any() { Val::About(self.facets()) } else { Val::Unread(self.call, self.env) }
    }
}
