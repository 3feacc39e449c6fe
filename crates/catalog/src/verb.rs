//! What a rule can say that a command or request does.

use consent::Capability;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// Has this effect, on the target that its sources give.
    Effect(Capability),
    Free,

    /// Replaces files.
    Write,
    /// Changes files in place, or adds to them.
    Edit,
    /// Makes a folder or file if there is none.
    Create,
    /// Makes empty folders, which loses nothing anywhere.
    MakeFolder,
    Delete,
    /// Sends files' contents elsewhere, or packs them.
    Send,

    /// Prints files, or its input, unchanged.
    Show,
    /// Prints some of the lines.
    Select,
    /// Prints the lines that match a pattern, given as its first operand or by `-e`.
    Search,
    /// Prints something made from them.
    Filter,
    /// Prints paths beneath its sources.
    Paths,
    /// Prints a word that is not a path.
    Word,
    /// Prints the ids of processes chosen by name.
    Processes,
    /// Prints harmless shell text for `eval`.
    Setup,

    /// Starts the command that its arguments spell.
    Run,
    /// The same, in a container or on another machine.
    RunElsewhere,
    /// Runs shell text.
    Shell,
    ShellElsewhere,
    /// Runs a package script, make target or the like. The source names the kind.
    Task,
    /// Is the named program, given the remaining arguments.
    As,
    /// Has a grammar that a table cannot express. The source names it.
    Grammar,
    /// Is judged like an unknown program.
    Guess,

    Sql,
    SqlFile,
    Redis,
    /// Runs code against a database: a mongo shell, or an application's console.
    Console,
    ConsoleFile,

    /// A host's tool that applies a patch in Codex's format.
    Patch,
    /// A host's tool that reads addresses.
    Fetch,

    /// A request to a model, of the provider that the source names.
    Model,
    Telemetry,
    Login,
    GitPush,
    /// A GraphQL request: free unless it holds a mutation, and then the rule's other actions apply.
    Graphql,
}
