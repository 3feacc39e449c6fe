//! The shapes that every language is lowered into. Each comment gives a node's name and parts, which `fields.rs` reads.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Statements.
    Module,
    /// Statements, with variables of their own.
    Scope,
    /// Statements that share the enclosing variables.
    Block,

    /// Named if it has a name. `Decorator*`, `Param*`, `Type?`, then the body unless it is only a signature.
    Function,
    /// A pattern, `Type?`, `Default?`, `Decorator*`. A receiver such as `self` is left out.
    Param,
    /// Named. `Decorator*`, `Base*`, `Property*`.
    Class,
    /// A class that only describes a shape.
    Interface,
    /// The class that is extended or implemented.
    Base,
    Decorator,
    /// Every type that an annotation names: `Promise<A | B>` holds `Promise`, `A` and `B`.
    Type,
    Default,

    /// A target (a pattern, `Name`, `Member` or `Index`), the value, `Type?`.
    Assign,
    /// A pattern that declares the variable that it names.
    Bind,
    /// A pattern of `Pick` and `Rest`.
    Unpack,
    /// Named by the key that it takes, or unnamed for an element. A pattern, `Default?`.
    Pick,
    /// A pattern that takes the remaining properties or positional arguments.
    Rest,
    /// A pattern that takes the remaining keyword arguments.
    RestKeywords,
    /// The module that it names, as a value.
    Import,
    /// Named as importers see it, or unnamed for "everything in". The value.
    Export,

    Name,
    This,
    /// The same object, seen as its base class.
    Super,
    /// Named. The object.
    Member,
    /// The object, the key.
    Index,
    /// The callee, then arguments. Construction is a call.
    Call,
    /// Markup: the component, an `Object` of its props, then its content.
    Element,
    /// `Property`, `Entry` and `Spread`.
    Object,
    /// A call's keyword arguments, as one last argument shaped like an `Object`.
    Keywords,
    /// Named. The value if it has one, then `Type?`.
    Property,
    /// A computed key, the value.
    Entry,
    Spread,
    List,
    /// Named by its content as written.
    Text,
    /// Parts joined by interpolation or `+`.
    Template,
    /// Named by its digits.
    Number,
    True,
    False,
    Null,

    Not,
    And,
    /// Also the operators that supply a fallback.
    Or,
    Equals,
    /// The item, the container.
    In,
    /// An ordering test of two values.
    Compare,

    /// A statement or an expression: the test, the branch, the other branch if there is one.
    If,
    /// The subject, `Case*`.
    Switch,
    /// The values that it matches (none for the default), then a `Block`.
    Case,
    /// The test, the body.
    While,
    /// A pattern, what it runs over, the body. In a `List` or `Object`, the body is each element.
    Each,
    /// The body, `Catch*`, then whatever runs afterwards.
    Try,
    /// The error classes that it takes, then the body.
    Catch,
    Return,
    Yield,
    Throw,
    Break,
    Continue,

    /// Anything else, holding the expressions inside it.
    Other,
}

/// What is said of a node, without changing its shape.
#[derive(Clone, Copy)]
pub enum Modifier {
    Awaited = 1,
    /// A function whose result must be awaited.
    Async = 2,
    /// An assignment that combines the old value with the new, such as `+=`.
    Compound = 4,
    /// An `Or` that is written `??`.
    Nullish = 8,
}
