//! Source code as one small tree, which keeps only what bears on the calls that it makes.

mod javascript;
mod loose;
mod python;

pub(crate) use loose::methods;

/// Deeper syntax is not read.
pub(crate) const MAX_DEPTH: usize = 64;
/// Longer code is not read. It is seldom written by hand.
pub(crate) const MAX_BYTES: usize = 256 << 10;
/// The parsers recurse without a limit. Only the pages that they touch cost anything.
const STACK_BYTES: usize = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    JavaScript,
    TypeScript,
    /// Ruby, Perl, PHP or awk.
    Other,
}

impl Language {
    /// By a file's ending, or by the name of an interpreter.
    pub(crate) fn named(name: &str) -> Self {
        match name
            .trim_end_matches(|last: char| last.is_ascii_digit() || last == '.')
            .rsplit(['.', '/'])
            .next()
            .unwrap_or(name)
        {
            "py" | "python" | "pypy" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "node" => Self::JavaScript,
            "ts" | "mts" | "cts" | "tsx" | "bun" | "deno" | "ts-node" => Self::TypeScript,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub(crate) enum Expr {
    #[default]
    Unknown,
    /// Syntax past [`MAX_DEPTH`].
    TooDeep,
    Text(String),
    Bool(bool),
    Name(String),
    Module(String),
    /// `a.b` and `a[b]`.
    Member(Box<Expr>, Box<Expr>),
    /// Keyword arguments are one last record.
    Call(Box<Expr>, Vec<Expr>),
    /// A template, or `+`.
    Join(Vec<Expr>),
    List(Vec<Expr>),
    Spread(Box<Expr>),
    Record(Vec<(String, Expr)>),
    Function(Function),
    Class(Vec<(String, Expr)>),
    /// To a name, a member, or a list or record of those.
    Assign(Box<Expr>, Box<Expr>),
    Not(Box<Expr>),
    Or(Vec<Expr>),
    And(Vec<Expr>),
    /// Whether the first is the second, or is among its items.
    Is(Box<Expr>, Box<Expr>),
    /// The first branch whose test holds. An unknown test may or may not.
    If(Vec<(Expr, Expr)>),
    /// A name, its items, and the body.
    For(Box<[Expr; 3]>),
    Return(Box<Expr>),
    /// Each in turn, with no known value.
    Block(Vec<Expr>),
}

pub(crate) struct Function {
    /// Each with its default. One that takes the remaining arguments is a spread.
    pub(crate) parameters: Vec<(Expr, Expr)>,
    pub(crate) body: Box<Expr>,
}

impl Expr {
    fn member(self, name: &str) -> Self {
        Self::Member(self.into(), Self::Text(name.into()).into())
    }

    fn assign(self, value: Self) -> Self {
        Self::Assign(self.into(), value.into())
    }

    fn call(self, arguments: Vec<Self>) -> Self {
        Self::Call(self.into(), arguments)
    }

    fn not_if(self, negated: bool) -> Self {
        if negated { Self::Not(self.into()) } else { self }
    }

    /// What may or may not run.
    fn maybe(self) -> Self {
        Self::If(vec![(Self::Unknown, self)])
    }
}

/// Counts how deep a lowering is.
#[derive(Clone, Copy)]
struct Depth(usize);

impl Depth {
    fn deeper(self, lower: impl FnOnce(Self) -> Expr) -> Expr {
        if self.0 < MAX_DEPTH { lower(Self(self.0 + 1)) } else { Expr::TooDeep }
    }
}

/// Code that its language's parser turns down, as when the shell leaves a hole in it, is read loosely.
pub(crate) fn parse(text: &str, language: Language) -> Expr {
    let exact = || match language {
        Language::Python => python::parse(text),
        _ => javascript::parse(text, language),
    };
    let parsed = (language != Language::Other).then(|| {
        std::thread::scope(|scope| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, exact).ok()?.join().ok()?
        })
    });
    parsed.flatten().unwrap_or_else(|| loose::parse(text, language))
}
