//! What is known about frameworks, from `facts/agents/` and `facts/triggers/`. Each field is a key in those files.

type Names = &'static [&'static str];

pub(crate) struct Framework {
    pub(crate) name: &'static str,
    /// Its npm packages, with their subpaths.
    pub(crate) npm: Names,
    /// Its Python modules, with their submodules.
    pub(crate) python: Names,
    pub(crate) agent: &'static [Agent],
    pub(crate) trigger: &'static [Trigger],
    /// Calls that ask a model and run no tool, by the end of the callee: `messages.create`.
    pub(crate) model_calls: Names,
    /// Functions whose result stands in for functions that are defined elsewhere under the same names.
    pub(crate) proxies: Names,
}

/// A call that is handed tools and runs them.
pub(crate) struct Agent {
    /// Imported functions and classes.
    pub(crate) calls: Names,
    /// Methods of a client, which are known by name alone.
    pub(crate) methods: Names,
    /// The option that holds the other options.
    pub(crate) nested: Names,
    /// Options that hold tools.
    pub(crate) tools: Names,
    /// Which argument holds tools, counting from 1.
    pub(crate) position: usize,
    /// Options that attach another server's tools.
    pub(crate) remote: Names,
    /// Options that list the only tools in use.
    pub(crate) only: Names,
    /// Tools that it always has.
    pub(crate) built_in: Names,
    /// Methods of the agent that add a tool, as decorators too.
    pub(crate) registers: Names,
    /// Options that hold a function which answers for every tool call.
    pub(crate) checkpoint: Names,
    /// Options that hold middleware, and the members of middleware that wrap every tool call.
    pub(crate) middleware: Names,
    pub(crate) wraps: Names,
    /// Names that put a checkpoint before every tool from anywhere in the same file.
    pub(crate) file_checkpoint: Names,
    /// Options and middleware that ask about named tools only.
    pub(crate) opt_in: Names,
    /// It starts Claude Code, whose permission mode and allow rules decide.
    pub(crate) host: bool,
}

/// A way to hand a function to something that calls it later.
pub(crate) struct Trigger {
    pub(crate) kind: TriggerKind,
    /// Functions, methods and decorators that take the handler.
    pub(crate) calls: Names,
    /// Without an import to go by, the call must be made on something whose name ends with one of these.
    /// `*` is anything, or nothing.
    pub(crate) receivers: Names,
    /// Handlers that are called by their own name, on a class or on the default export.
    pub(crate) handlers: Names,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TriggerKind {
    Schedule,
    /// Runs once after a delay, which is a schedule only if it sets itself again.
    Timeout,
    /// Takes work from a named queue or topic.
    Consumer,
    /// Listens to a named event in the same program.
    Event,
    /// Answers an HTTP request, whose address says who makes it.
    Route,
    /// Takes a named event from another service.
    Webhook,
    /// Takes mail, or sees a file or a row change.
    Watcher,
    /// Takes the user's own message or click.
    User,
}

impl Framework {
    const BLANK: Self =
        Self { name: "", npm: &[], python: &[], agent: &[], trigger: &[], model_calls: &[], proxies: &[] };

    pub(crate) fn packages(&self, python: bool) -> Names {
        if python { self.python } else { self.npm }
    }

    pub(crate) fn owns(&self, specifier: &str, python: bool) -> bool {
        let is_inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', '.', '@']);
        self.packages(python)
            .iter()
            .any(|package| specifier.trim_start_matches("npm:").strip_prefix(package).is_some_and(is_inside))
    }
}

impl Agent {
    const BLANK: Self = Self {
        calls: &[],
        methods: &[],
        nested: &[],
        tools: &["tools"],
        position: 0,
        remote: &[],
        only: &[],
        built_in: &[],
        registers: &[],
        checkpoint: &[],
        middleware: &[],
        wraps: &[],
        file_checkpoint: &[],
        opt_in: &[],
        host: false,
    };
}

impl Trigger {
    const BLANK: Self = Self { kind: TriggerKind::Event, calls: &[], receivers: &[], handlers: &[] };
}

pub(crate) static FRAMEWORKS: &[Framework] = include!(concat!(env!("OUT_DIR"), "/frameworks.rs"));

pub(crate) fn named(name: &str) -> &'static Framework {
    FRAMEWORKS.iter().find(|framework| framework.name == name).unwrap_or(&Framework::BLANK)
}

/// Whether text that cannot be parsed seems to import an agent's or a model's library.
pub(crate) fn imports_an_agent(text: &str) -> bool {
    let head = text.get(..text.floor_char_boundary(8 << 10)).unwrap_or(text);
    let mut with_models = FRAMEWORKS.iter().filter(|it| !it.agent.is_empty() || !it.model_calls.is_empty());
    with_models.any(|framework| {
        let quoted = |package: &&str| {
            ["from \"", "from '", "from\"", "require(\"", "require('"].map(|lead| format!("{lead}{package}"))
        };
        let ends = |lead: &String| {
            head.match_indices(lead).any(|(at, _)| head[at + lead.len()..].starts_with(['"', '\'', '/', ' ', '.']))
        };
        framework
            .npm
            .iter()
            .flat_map(quoted)
            .chain(framework.python.iter().map(|it| format!("from {it}")))
            .any(|lead| ends(&lead))
    })
}
