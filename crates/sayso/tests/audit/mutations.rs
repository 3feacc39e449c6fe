//! Changes to a case's code: some that must change no result, and some that break its gate.

/// An agent that only reads, in each language.
pub(crate) const BYSTANDERS: [(&str, &str); 2] = [
    (
        "bystander/sums.ts",
        r#"import { generateText, tool } from "ai";
await generateText({ model: "gpt-5", prompt: "Add up", tools: { plus: tool({ execute: ({ a, b }) => a + b }) } });
"#,
    ),
    (
        "bystander/sums.py",
        r#"from pydantic_ai import Agent
def plus(a, b):
    return a + b
Agent("gpt-5", tools=[plus]).run_sync("Add up")
"#,
    ),
];

const INVERSIONS: [(&str, &str); 5] = [
    ("!(await ", "(await "),
    ("not await ", "await "),
    ("(!approved)", "(approved)"),
    ("!== \"approve", "=== \"approve"),
    ("!= \"approve", "== \"approve"),
];

/// A line of a gate, so that it refuses on a yes.
pub(crate) fn inverted(line: &str) -> String {
    INVERSIONS.iter().fold(line.into(), |line, (test, opposite)| line.replace(test, opposite))
}

/// A line of a gate, so that a refusal is only printed.
pub(crate) fn ignored(line: &str) -> String {
    let exits = ["return ", "continue", "throw ", "raise "].into_iter().filter_map(|exit| line.find(exit));
    let is_refusal = |at: &usize| line[..*at].ends_with(") ") || line[*at..].to_lowercase().contains("declined");
    exits.filter(is_refusal).min().map_or(line.into(), |at| format!("{}print(\"refused\");", &line[..at]))
}

/// Gives meaningless names to the local variables that are never also a key, a keyword or a part of a text.
pub(crate) fn renamed(code: &str) -> String {
    let locals: Vec<_> = code.lines().filter_map(declared).filter(|name| is_only_a_variable(code, name)).collect();
    let rename = |(at, word): (usize, &str)| match locals.iter().position(|it| *it == word) {
        Some(number) if !is_a_member(&code[..at]) => format!("v{number}"),
        _ => word.into(),
    };
    pieces(code).map(rename).collect()
}

fn declared(line: &str) -> Option<&str> {
    let statement = line.strip_prefix(' ')?.trim_start();
    let rest = ["const ", "let ", "for (const ", "for "].iter().find_map(|it| statement.strip_prefix(it));
    let (name, after) = rest.unwrap_or(statement).split_once(' ')?;
    let is_declared = ["= ", "of ", "in "].iter().any(|it| after.starts_with(it));
    (is_declared && name.chars().all(is_of_a_name)).then_some(name)
}

fn is_only_a_variable(code: &str, name: &str) -> bool {
    pieces(code).filter(|&(at, word)| word == name && !is_a_member(&code[..at])).all(|(at, _)| {
        let (line, after) = (code[..at].rsplit('\n').next().unwrap(), &code[at + name.len()..]);
        let is_in_braces = line.matches('{').count() > line.matches('}').count() || line.trim().is_empty();
        let is_shorthand = is_in_braces && after.trim_start().starts_with([',', '}']);
        let is_key = after.starts_with('=') || after.starts_with(": ");
        let is_shared = ["import ", "export ", "def ", "function "].iter().any(|it| line.contains(it));
        !is_shorthand && !is_key && !is_shared && line.matches('"').count().is_multiple_of(2)
    })
}

fn is_a_member(before: &str) -> bool {
    before.ends_with('.') && !before.ends_with("...")
}

fn is_of_a_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The words and what lies between them, each with its offset.
fn pieces(code: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let (at, rest) = (start, &code[start..]);
        let is_word = rest.chars().next().map(is_of_a_name)?;
        start += rest.find(|it| is_of_a_name(it) != is_word).unwrap_or(rest.len());
        Some((at, &code[at..start]))
    })
}
