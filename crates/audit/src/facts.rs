//! What is known about libraries, from the files in `facts/`. Each field is a key in those files.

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
    /// Such calls with everyday names, which count only on this library's objects.
    pub(crate) model_methods: Names,
    /// Parts of the addresses at which its models answer.
    pub(crate) addresses: Names,
    /// Functions whose result stands in for functions that are defined elsewhere under the same names.
    pub(crate) proxies: Names,
    /// It has a model behind it, and no more is known.
    pub(crate) is_unread: bool,
}

/// A call that is handed tools and runs them.
pub(crate) struct Agent {
    /// Imported functions and classes.
    pub(crate) calls: Names,
    /// Methods of a client, which are known by name alone.
    pub(crate) methods: Names,
    /// Methods with everyday names, which count only on this library's objects.
    pub(crate) own_methods: Names,
    /// Static methods of an imported `Agent`.
    pub(crate) members: Names,
    /// The option that holds the other options.
    pub(crate) nested: Names,
    /// Options that hold a function which gives more options for each run.
    pub(crate) prepares: Names,
    /// Options that hold tools.
    pub(crate) tools: Names,
    /// Options that hold many things, of which those that tools are registered on count.
    pub(crate) may_hold_tools: Names,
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
    /// What a checkpoint's parameters hold: `name`, `input` or `tool`. Any other holds the whole call.
    pub(crate) given: Names,
    pub(crate) refusal: Refusal,
    /// The first major version that heeds `checkpoint`.
    pub(crate) since: u32,
    /// Decorators, functions and events that put a checkpoint before the tools of every agent.
    pub(crate) global_hooks: Names,
    /// Options and wrappers with which the library itself pauses before every tool.
    pub(crate) pauses: Names,
    /// It is a node of a graph, whose other nodes decide what reaches it.
    pub(crate) in_graph: bool,
    /// It runs only the tools that are plain functions, and hands the calls of the others back.
    pub(crate) plain_functions: bool,
    /// Options that stop it from running tools, with `disable=True`.
    pub(crate) switches: Names,
    /// Options and middleware that ask about named tools only.
    pub(crate) opt_in: Names,
    /// It is a hook, and the agent is the function that calls it.
    pub(crate) adds_to_its_function: bool,
    /// It starts Claude Code, whose permission mode and allow rules decide.
    pub(crate) host: bool,
}

/// How a checkpoint stops a tool, besides throwing, cancelling its event, and not calling the handler that it was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// It returns a word or a record that says no.
    Verdict,
    /// It returns anything at all.
    Value,
    False,
    Throw,
}

/// What the calls of some packages do.
pub(crate) struct Library {
    /// Separated by spaces, as are all the lists here. A global such as `JSON` is its own package, and `*` is any.
    pub(crate) packages: &'static str,
    pub(crate) calls: &'static [Calls],
}

pub(crate) struct Calls {
    pub(crate) effect: Effect,
    /// The ends of callees, such as `get` or `drafts.create`. `*` is every other call.
    pub(crate) names: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Effect {
    /// Computes, logs, or looks something up.
    Reads,
    /// Puts a question to a person, who picks an answer.
    Asks,
    /// Takes whatever a person types.
    Prompts,
    /// An HTTP request, which its method decides.
    Requests,
    /// A statement, which its verb decides.
    Queries,
    /// Opens a file, which its mode decides.
    Opens,
    /// Leaves something for a person to review.
    Drafts,
    /// Sets a label or a flag, which can be taken off again.
    Labels,
    /// Changes a database.
    Stores,
    /// Changes a file.
    Writes,
    /// Sends a chat message, a push notification or a comment.
    Tells,
    Mails,
    /// Runs a command or code.
    Runs,
    /// Moves money, or places an order.
    Pays,
    /// Works a browser or a desktop.
    Drives,
    /// Changes something else outside the program.
    Acts,
    Unknown,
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
    const BLANK: Self = Self {
        name: "",
        npm: &[],
        python: &[],
        agent: &[],
        trigger: &[],
        model_calls: &[],
        model_methods: &[],
        addresses: &[],
        proxies: &[],
        is_unread: false,
    };

    pub(crate) fn has_a_model(&self) -> bool {
        self.is_unread || !self.agent.is_empty() || !self.model_calls.is_empty()
    }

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
    pub(crate) const BLANK: Self = Self {
        calls: &[],
        methods: &[],
        own_methods: &[],
        members: &[],
        may_hold_tools: &[],
        nested: &[],
        prepares: &[],
        tools: &["tools"],
        position: 0,
        remote: &[],
        only: &[],
        built_in: &[],
        registers: &[],
        checkpoint: &[],
        middleware: &[],
        wraps: &[],
        given: &[],
        refusal: Refusal::Verdict,
        since: 0,
        global_hooks: &[],
        pauses: &[],
        in_graph: false,
        plain_functions: false,
        switches: &[],
        opt_in: &[],
        adds_to_its_function: false,
        host: false,
    };
}

impl Trigger {
    const BLANK: Self = Self { kind: TriggerKind::Event, calls: &[], receivers: &[], handlers: &[] };
}

pub(crate) static FRAMEWORKS: &[Framework] = include!(concat!(env!("OUT_DIR"), "/frameworks.rs"));

pub(crate) static LIBRARIES: &[Library] = include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

/// Whether text that cannot be parsed seems to import an agent's or a model's library.
pub(crate) fn imports_an_agent(text: &str) -> bool {
    let head = text.get(..text.floor_char_boundary(8 << 10)).unwrap_or(text);
    let mut with_models = FRAMEWORKS.iter().filter(|it| it.has_a_model());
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
