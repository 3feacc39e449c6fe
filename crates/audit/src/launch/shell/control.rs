//! Branches and loops. Every branch is searched for commands, but only those that the defaults allow set variables.

use std::rc::Rc;

use effects::shell::syntax::{Arm, Chain, Join, Kind, List, Node, Part, Pipeline, Word};
use effects::shell::{UNKNOWN, name_fits};

use super::variables::{Changes, Value, most_telling, unknown};
use super::{Origin, Role, Walk};
use crate::launch::holds_any;

const LIFTS: &str =
    "yolo danger skip_perm skip-perm skipperm bypass unsafe auto_approve auto-approve full_access full-access";
/// A loop with one of these in its head works through what the user gave it, tries one thing again, or fans out.
const NOT_UNPROMPTED: &str = "read $# ${# getopts attempt retry retries tries agents workers parallel";
const MAX_PASSES: usize = 64;

pub(super) type Input<'a> = Option<&'a str>;

/// Whether a name or a test is about switching the gate off, which is judged as it ships.
pub(super) fn lifts_the_gate(text: &str) -> bool {
    holds_any(&text.to_ascii_lowercase(), LIFTS)
}

/// A branch, and whether the defaults take it.
struct Branch<'a> {
    walk: &'a dyn Fn(&mut Walk<'_, '_>) -> String,
    taken: Option<bool>,
    /// The test or pattern that selects it.
    guard: &'a str,
}

impl Walk<'_, '_> {
    /// Each of these returns what would be printed.
    pub(super) fn list(&mut self, list: &[Chain], input: Input<'_>) -> String {
        let mut output = String::new();
        for (index, chain) in list.iter().enumerate() {
            if self.returned {
                self.returned = false;
                for chain in &list[index..] {
                    self.apart(|walk| walk.chain(&chain.links, input));
                }
                self.returned = true;
                break;
            }
            output += &self.chain(&chain.links, input);
        }
        output
    }

    fn attempt(&mut self, walk: impl FnOnce(&mut Self) -> String) -> (Changes, String) {
        let (mark, route, returned) = (self.variables.mark(), Rc::clone(&self.route), self.returned);
        let output = walk(self);
        (self.route, self.returned) = (route, returned);
        (self.variables.take_back(mark), output)
    }

    /// With no lasting effect on variables.
    pub(super) fn apart(&mut self, walk: impl FnOnce(&mut Self) -> String) -> String {
        self.attempt(walk).1
    }

    fn choose(&mut self, branches: &[Branch<'_>]) -> String {
        for branch in branches.iter().filter(|it| it.taken == Some(false) && !lifts_the_gate(it.guard)) {
            self.apart(|walk| (branch.walk)(walk));
        }
        let possible: Vec<&Branch<'_>> = branches.iter().filter(|branch| branch.taken != Some(false)).collect();
        if let [only] = possible[..] {
            return (only.walk)(self);
        }
        let (changes, outputs): (Vec<_>, Vec<_>) =
            possible.iter().map(|it| self.attempt(|walk| (it.walk)(walk))).unzip();
        self.variables.merge(&changes);
        self.status = None;
        let outputs: Vec<Value> = outputs.into_iter().filter(|it| !it.is_empty()).map(|it| [it].into()).collect();
        most_telling(&outputs).map_or(String::new(), |output| output.concat())
    }

    fn chain(&mut self, links: &[(Join, Pipeline)], input: Input<'_>) -> String {
        let (mut output, mut guard) = (String::new(), "");
        for (join, pipeline) in links {
            let (before, wanted) = (self.status, *join == Join::And);
            if *join == Join::First {
                output = self.pipeline(pipeline, input);
            } else {
                let taken = before.map(|succeeded| succeeded == wanted);
                let after = std::cell::Cell::new(None);
                let walk = |walk: &mut Walk<'_, '_>| {
                    let output = walk.pipeline(pipeline, input);
                    after.set(walk.status);
                    output
                };
                let skip = Branch { walk: &|_| String::new(), taken: taken.map(|taken| !taken), guard: "" };
                let more = self.choose(&[Branch { walk: &walk, taken, guard }, skip]);
                output = if wanted || output.is_empty() { output + &more } else { output };
                self.status = match taken {
                    Some(true) => after.get(),
                    Some(false) => before,
                    None => after.get().filter(|&succeeded| succeeded != wanted),
                };
            }
            guard = pipeline.nodes.first().map_or("", |node| &node.text);
        }
        output
    }

    fn pipeline(&mut self, pipeline: &Pipeline, input: Input<'_>) -> String {
        let mut output = None::<String>;
        for node in &pipeline.nodes {
            output = Some(self.node(node, output.as_deref().or(input)));
        }
        self.status = self.status.map(|succeeded| succeeded != pipeline.negated);
        output.unwrap_or_default()
    }

    pub(super) fn compound(&mut self, node: &Node, input: Input<'_>) -> String {
        match &node.kind {
            Kind::Subshell(list) => return self.apart(|walk| walk.list(list, input)),
            Kind::Group(list) => return self.list(list, input),
            Kind::If { condition, then, otherwise } => {
                self.list(condition, input);
                let nodes = condition.iter().flat_map(|chain| &chain.links).flat_map(|link| &link.1.nodes);
                let (guard, taken) = (&nodes.map(|node| &*node.text).collect::<String>(), self.status);
                return self.choose(&[
                    Branch { walk: &|walk| walk.list(then, input), taken, guard },
                    Branch { walk: &|walk| walk.list(otherwise, input), taken: taken.map(|taken| !taken), guard },
                ]);
            }
            Kind::Case { subject, arms } => return self.case(subject, arms, input),
            Kind::While { condition, body, .. } => self.repeat(node, &[condition, body], input),
            Kind::Count { body, .. } => self.repeat(node, &[body], input),
            Kind::For { name, items, body } => {
                self.for_loop(node, name, items.as_deref().unwrap_or_default(), body, input)
            }
            Kind::Function { name, body } => {
                let origin = Origin { function_line: Some(self.line(node)), ..self.origin.clone() };
                self.functions.insert(name.clone(), (Rc::clone(body), origin));
            }
            Kind::Test(words) => {
                let words: Vec<String> = words.iter().map(|word| self.joined(word)).collect();
                self.test(words);
                return String::new();
            }
            Kind::Arithmetic(_) | Kind::Simple { .. } => {}
        }
        self.status = None;
        String::new()
    }

    /// By default the user passes no option.
    pub(super) fn test(&mut self, mut words: Vec<String>) {
        if words.iter().any(|word| word.starts_with("--")) {
            words.iter_mut().for_each(|word| word.retain(|c| c != UNKNOWN));
        }
        let all = |tests: &[String]| {
            let results = tests.split(|word| word == "&").filter(|test| !test.is_empty()).map(effects::shell::test);
            settled_by(false, results)
        };
        self.status = settled_by(true, words.split(|word| word == "|").filter(|tests| !tests.is_empty()).map(all));
    }

    fn case(&mut self, subject: &Word, arms: &[Arm], input: Input<'_>) -> String {
        let variable =
            subject.iter().find_map(|part| if let Part::Parameter { name, .. } = part { Some(name) } else { None });
        let (subject, mut settled) = (self.joined(subject), false);
        let mut choices = Vec::new();
        for arm in arms {
            let patterns: Vec<String> = arm.patterns.iter().map(|pattern| self.joined(pattern)).collect();
            let is_option =
                patterns.iter().any(|it| it.starts_with('-') || it.len() == 1 && it != "*" || lifts_the_gate(it));
            let taken = match patterns.iter().any(|pattern| pattern == "*" || name_fits(pattern, &subject)) {
                _ if settled => Some(false),
                fits if !subject.contains(UNKNOWN) => Some(fits),
                _ => is_option.then_some(false),
            };
            settled |= taken == Some(true) || patterns.iter().any(|pattern| pattern == "*");
            let chosen = patterns.first().filter(|pattern| taken == Some(false) && !pattern.contains('*')).cloned();
            let walk = move |walk: &mut Walk<'_, '_>| {
                if let Some((name, value)) = variable.zip(chosen.clone()) {
                    walk.variables.set(name, vec![value]);
                }
                walk.list(&arm.body, input)
            };
            choices.push((walk, taken, patterns.join(" ")));
        }
        let mut branches: Vec<_> =
            choices.iter().map(|(walk, taken, guard)| Branch { walk, taken: *taken, guard }).collect();
        branches.extend((!settled).then_some(Branch { walk: &|_| String::new(), taken: None, guard: "" }));
        self.choose(&branches)
    }

    fn for_loop(&mut self, node: &Node, name: &str, words: &[Word], body: &List, input: Input<'_>) {
        let items = self.fields(words);
        if holds_any(head(node), "seq .. jot") && !head(node).contains("../") {
            self.variables.set(name, vec![unknown()]);
            return self.repeat(node, &[body], input);
        }
        // Only a walk over an array is followed item by item, since that is how lists of flags get built.
        let over_array =
            words.iter().flatten().any(|part| matches!(part, Part::Parameter { name, .. } if name.ends_with('@')));
        let items = if over_array && !items.is_empty() {
            items
        } else {
            items.into_iter().chain([unknown()]).take(1).collect()
        };
        for item in items.into_iter().take(MAX_PASSES) {
            self.variables.set(name, vec![item]);
            self.list(body, input);
            self.returned = false;
        }
    }

    fn repeat(&mut self, node: &Node, parts: &[&List], input: Input<'_>) {
        let function = self.active.last().and_then(|id| id.split_once('#')).map_or("", |(_, name)| name);
        let context = format!("{} {}", head(node), function).to_ascii_lowercase();
        let goes_on = !holds_any(&context.replace("ready", "").replace("thread", ""), NOT_UNPROMPTED);
        let (changes, _) = self.attempt(|walk| {
            if goes_on {
                walk.push(node, Role::Loop, "prompts the agent again and again");
            }
            parts.iter().map(|part| walk.list(part, input)).collect()
        });
        self.variables.merge(&[changes, Changes::new()]);
    }
}

/// `&&` is settled by one false result, and `||` by one true one.
fn settled_by(decisive: bool, results: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let results: Vec<Option<bool>> = results.collect();
    if results.contains(&Some(decisive)) { Some(decisive) } else { (!results.contains(&None)).then_some(!decisive) }
}

/// A loop's text up to its body.
fn head(node: &Node) -> &str {
    let line = node.text.lines().next().unwrap_or_default();
    line.split("; do").next().unwrap_or(line)
}
