//! Follows code from its first line, through the functions that it calls, for the calls that have an effect.
//! Values are worked out from literals, arguments and the environment. A call on anything else is not seen.

mod calls;
mod evaluate;
mod library;
mod modules;
mod value;

use std::collections::BTreeMap;

use consent::Capability;

use self::modules::{Module, Modules};
use self::value::Value;
use crate::languages::code::{self, Language};
use crate::shell::{Input, Walk};
use crate::text::{fits, is_hole, unknown};

/// How many expressions of one program are worked out.
const MAX_STEPS: usize = 40_000;

/// Code, and how it is started.
#[derive(Clone, Copy)]
pub(super) struct Program<'a> {
    pub(super) text: &'a str,
    pub(super) language: Language,
    /// Where it is, unless the command holds it.
    pub(super) file: Option<&'a str>,
    pub(super) arguments: &'a [String],
    pub(super) input: Input<'a>,
}

type Scope<'t> = BTreeMap<&'t str, Value<'t>>;

struct Evaluator<'t, 'w, 'a> {
    walk: &'w mut Walk<'a>,
    program: Program<'t>,
    /// The module's names, then those of each function being followed.
    scopes: Vec<Scope<'t>>,
    /// The members of each class. Its objects share them.
    classes: Vec<Scope<'t>>,
    modules: &'t Modules,
    /// Each with the class that has its names.
    imported: Vec<(&'t Module, usize)>,
    /// The class of the imported module whose code is being followed.
    module: Option<usize>,
    /// The same for each function that an imported module defines.
    homes: BTreeMap<*const code::Function, usize>,
    /// What each function being followed gives back.
    results: Vec<Value<'t>>,
    has_returned: bool,
    /// The functions being followed. One that calls itself is not followed again.
    following: Vec<*const code::Function>,
    /// What `argparse` gives for an option that is not passed.
    defaults: BTreeMap<String, Value<'t>>,
    /// The last database that was opened, and the last address that a client was made for.
    database: String,
    base_url: String,
    output: String,
    steps: usize,
    depth: usize,
    /// Whether a limit has left some of it unread.
    is_cut_short: bool,
}

impl Walk<'_> {
    /// Gives the credentials that it would print.
    pub(super) fn code(&mut self, program: Program<'_>) -> String {
        let text = program.text;
        if !text.is_empty() && text.chars().all(|character| is_hole(character) || character.is_whitespace()) {
            self.found.opaque("code that the text does not show");
        }
        let is_readable = text.len() <= code::MAX_BYTES && self.spend(8 * text.len());
        let tree = if is_readable { code::parse(text, program.language) } else { code::Expr::TooDeep };
        let modules = Modules::default();
        self.in_subshell(|walk| {
            let (classes, defaults, database, base_url, output) = Default::default();
            let mut run = Evaluator {
                walk,
                program,
                scopes: vec![Scope::new()],
                classes,
                modules: &modules,
                imported: Vec::new(),
                module: None,
                homes: BTreeMap::new(),
                results: vec![Value::Unknown],
                has_returned: false,
                following: Vec::new(),
                defaults,
                database,
                base_url,
                output,
                steps: MAX_STEPS,
                depth: 0,
                is_cut_short: false,
            };
            run.evaluate(&tree);
            // A file that is too much to read is like a compiled program.
            if run.is_cut_short && program.file.is_none_or(|file| run.walk.was_written(file)) {
                run.walk.found.opaque("code that cannot be read");
            }
            run.walk.derived(&run.output, |_| true)
        })
    }

    /// Code in the command itself.
    pub(super) fn inline_code(&mut self, text: &str, language: Language, arguments: &[String]) -> String {
        self.code(Program { text, language, file: None, arguments, input: None })
    }

    /// What code given to a database's shell or an application's console would change.
    pub(super) fn console_effects(&mut self, text: &str) -> Vec<Capability> {
        let (methods, rules) = (code::methods(text), catalog::list("console-calls"));
        if !text.is_empty() && text.trim().chars().all(is_hole) || methods.len() > MAX_STEPS {
            return vec![Capability::Opaque];
        }
        let effect = |name| rules.rules().find(|rule| fits(rule.pattern, name))?.capabilities().next();
        let before = self.found.report.effects.len();
        if !text.is_empty() && text != unknown() {
            self.inline_code(text, Language::Other, &[]);
        }
        // Its statements run on the console's database.
        let is_statement = |effect: &mut consent::Effect| effect.capability.name().starts_with("db.");
        let executed = self.found.report.effects.extract_if(before.., is_statement).map(|effect| effect.capability);
        methods.into_iter().filter_map(effect).chain(executed).collect()
    }
}
