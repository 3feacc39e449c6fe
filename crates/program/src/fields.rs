//! Each kind of node's parts, by name. Asking a node for a part that its kind lacks gives nothing.

use crate::{Kind, Node};

impl<'m> Node<'m> {
    fn part(self, fits: bool, position: usize) -> Option<Self> {
        self.children().nth(position).filter(|_| fits)
    }

    /// What a `Call` calls, or an `Element`'s component.
    pub fn callee(self) -> Option<Self> {
        self.part(matches!(self.kind(), Kind::Call | Kind::Element), 0)
    }

    pub fn arguments(self) -> impl Iterator<Item = Self> + use<'m> {
        self.children().skip(1).take_while(move |_| matches!(self.kind(), Kind::Call | Kind::Element))
    }

    /// Counted from 0.
    pub fn argument(self, position: usize) -> Option<Self> {
        self.arguments().nth(position)
    }

    /// The last name in a call's callee: `send` for `mail.send(…)`.
    pub fn verb(self) -> &'m str {
        self.callee().map_or("", Self::name)
    }

    /// What a call is made on: `mail` for `mail.send(…)`.
    pub fn receiver(self) -> Option<Self> {
        self.callee().filter(|callee| callee.is(Kind::Member))?.object()
    }

    /// What a `Member` or `Index` reads from.
    pub fn object(self) -> Option<Self> {
        self.part(matches!(self.kind(), Kind::Member | Kind::Index), 0)
    }

    /// The computed key of an `Index` or `Entry`.
    pub fn key(self) -> Option<Self> {
        self.part(self.is(Kind::Index), 1).or_else(|| self.part(self.is(Kind::Entry), 0))
    }

    /// The pattern, variable or field that is given a value.
    pub fn target(self) -> Option<Self> {
        use Kind::{Assign, Each, Param, Pick, Rest, RestKeywords};
        self.part(matches!(self.kind(), Assign | Each | Param | Pick | Rest | RestKeywords), 0)
    }

    /// The expression that is assigned, stored, returned, negated or otherwise wrapped.
    pub fn value(self) -> Option<Self> {
        use Kind::{Assign, Base, Decorator, Default, Entry, Export, Not, Property, Return, Spread, Throw, Yield};
        match self.kind() {
            Assign | Entry => self.part(true, 1),
            Property => self.part(true, 0).filter(|value| !value.is(Kind::Type)),
            kind => self
                .part(matches!(kind, Base | Decorator | Default | Export | Not | Return | Spread | Throw | Yield), 0),
        }
    }

    /// The condition of an `If` or `While`, or the subject of a `Switch`.
    pub fn test(self) -> Option<Self> {
        self.part(matches!(self.kind(), Kind::If | Kind::While | Kind::Switch), 0)
    }

    pub fn then(self) -> Option<Self> {
        self.part(self.is(Kind::If), 1)
    }

    pub fn otherwise(self) -> Option<Self> {
        self.part(self.is(Kind::If), 2)
    }

    /// What an `Each` runs over.
    pub fn collection(self) -> Option<Self> {
        self.part(self.is(Kind::Each), 1)
    }

    /// The two sides of an `Equals`, or the item and the container of an `In`.
    pub fn sides(self) -> Option<(Self, Self)> {
        let fits = matches!(self.kind(), Kind::Equals | Kind::In);
        self.part(fits, 0).zip(self.part(fits, 1))
    }

    /// The body of a function, loop, `Try`, `Catch` or `Case`.
    pub fn body(self) -> Option<Self> {
        match self.kind() {
            Kind::Try => self.part(true, 0),
            Kind::While | Kind::Each | Kind::Catch | Kind::Case => self.children().last(),
            Kind::Function => self.children().last().filter(|last| matches!(last.kind(), Kind::Block | Kind::Scope)),
            _ => None,
        }
    }

    /// The values that a `Case` matches, which are none for the default.
    pub fn labels(self) -> impl Iterator<Item = Self> + use<'m> {
        self.children().filter(move |label| self.is(Kind::Case) && !label.is(Kind::Block))
    }

    pub fn params(self) -> impl Iterator<Item = Self> + use<'m> {
        self.children_of(Kind::Param)
    }

    /// The expressions that decorate a function, class or parameter.
    pub fn decorators(self) -> impl Iterator<Item = Self> + use<'m> {
        self.children_of(Kind::Decorator).filter_map(Self::value)
    }

    /// The expressions that name what a class extends or implements.
    pub fn bases(self) -> impl Iterator<Item = Self> + use<'m> {
        self.children_of(Kind::Base).flat_map(Self::children)
    }

    /// The value that an `Object` literal, `Keywords` or `Class` gives this key.
    pub fn field(self, key: &str) -> Option<Self> {
        self.children_of(Kind::Property).find(|property| property.name() == key)?.value()
    }

    /// The call that this node is the callee of.
    pub fn called(self) -> Option<Self> {
        self.under(Kind::Call).filter(|_| self.is_first())
    }

    /// The call that this node is an argument of.
    pub fn passed_to(self) -> Option<Self> {
        self.under(Kind::Call).filter(|_| !self.is_first())
    }

    /// The `Member` or `Index` that reads from this node.
    pub fn read_by(self) -> Option<Self> {
        self.parent().filter(|parent| parent.object() == Some(self))
    }

    /// The value that an assignment gives this node.
    pub fn assigned(self) -> Option<Self> {
        self.under(Kind::Assign).filter(|_| self.is_first())?.value()
    }
}
