//! Branches and loops. A branch that the text rules out is skipped, and a loop over known items is counted.

use std::rc::Rc;

use super::state::{Merge, State, Values, shared};
use super::syntax::{Arm, Chain, Join, Kind, List, Node, Part, Pipeline, Word, bare};
use super::visitor::Input;
use super::walk::{Flow, Walk};
use crate::text::{PLAIN, fits, has_hole, is_name, unknown};

/// A longer loop is treated as one of unknown length.
pub(crate) const MAX_PASSES: usize = 256;
/// How long a `while` loop is followed for as long as its test is known, as when it reads a script's arguments.
const MAX_KNOWN_TESTS: usize = 32;

impl Walk<'_> {
    pub(super) fn list(&mut self, list: &List, input: Input<'_>) -> String {
        let mut output = String::new();
        for chain in list {
            match self.flow {
                _ if self.is_spent() => break,
                Flow::Next if chain.background => output += &self.in_subshell(|walk| walk.chain(chain, input)),
                Flow::Next => output += &self.chain(chain, input),
                _ => self.ruled_out(String::new, |walk| walk.chain(chain, input)),
            }
        }
        output
    }

    /// The last command's status, where it can be relied on to rule a branch out.
    fn proven(&self) -> Option<bool> {
        self.status.filter(|_| !self.approximate)
    }

    fn chain(&mut self, chain: &Chain, input: Input<'_>) -> String {
        let (mut output, mut skipped, stayed) = (String::new(), Vec::new(), self.state.stayed.clone());
        for (at, (join, pipeline)) in chain.links.iter().enumerate() {
            let run = |walk: &mut Self| walk.pipeline(pipeline, input);
            if *join != Join::First && self.state.stayed != stayed {
                self.state.stayed = None;
            }
            if self.flow != Flow::Next && skipped.is_empty() || self.is_spent() {
                break;
            }
            self.flow = Flow::Next;
            let certain = if skipped.is_empty() || *join == Join::And { self.proven() } else { None };
            match (join, certain) {
                (Join::And, Some(false)) | (Join::Or, Some(true)) => {
                    self.ruled_out(|| text_of(&chain.links[..at]), run)
                }
                (Join::First, _) | (_, Some(_)) => output += &self.pipeline(pipeline, input),
                (Join::And, None) => {
                    skipped.push(self.copy_state());
                    output += &self.branch(run);
                }
                (Join::Or, None) => {
                    // What follows `||` may run because anything before it failed.
                    let succeeded = self.copy_state();
                    skipped.drain(..).for_each(|state| self.join(state));
                    output += &self.branch(run);
                    match std::mem::replace(&mut self.flow, Flow::Next) {
                        Flow::Next | Flow::Continue | Flow::Break => self.join(succeeded),
                        Flow::Return | Flow::Exit => self.state = succeeded,
                    }
                    self.status = None;
                }
            }
        }
        if !skipped.is_empty() {
            // Making a scratch folder and going into it is taken to succeed.
            let made = Some(self.state.cwd.clone())
                .filter(|cwd| self.made.iter().any(|made| made.starts_with(cwd) || cwd.starts_with(made)));
            let made = made.filter(|cwd| self.found.is_temporary(cwd));
            let stayed = skipped.iter().map(|state| state.cwd.clone()).find(|cwd| *cwd != self.state.cwd);
            skipped.into_iter().for_each(|state| self.join(state));
            if let (Some(made), Some(stayed)) = (made, stayed) {
                (self.state.cwd, self.state.stayed) = (made, Some(stayed));
            }
            (self.flow, self.status) = (Flow::Next, None);
        }
        output
    }

    fn join(&mut self, other: State) {
        let world = self.found.world;
        let cost = match &self.trace {
            Some(trace) => self.state.join(other, &Merge::Choose(&|values| trace.choose(values))),
            None => self.state.join(other, &Merge::Keep(world)),
        };
        self.spend(cost);
    }

    /// Walks each of several things that may happen, and keeps what holds after any of them.
    pub(super) fn one_of(&mut self, count: usize, mut walk: impl FnMut(&mut Self, usize) -> String) -> String {
        let (before, mut outputs, mut ends) = (self.copy_state(), Vec::new(), Vec::new());
        for choice in 0..count {
            if !self.spend(before.size()) {
                break;
            }
            (self.state, self.flow) = (before.clone(), Flow::Next);
            outputs.extend(Some(self.branch(|inner| walk(inner, choice))).filter(|output| !output.is_empty()));
            ends.push((std::mem::take(&mut self.state), self.flow, self.status));
        }
        let least = ends.iter().map(|end| end.1).min().unwrap_or(Flow::Next);
        let agreed = ends.iter().all(|end| end.2 == self.status && end.1 == least);
        let mut states = ends.into_iter().filter(|end| end.1 != Flow::Exit || least == Flow::Exit).map(|end| end.0);
        self.state = states.next().unwrap_or(before);
        states.for_each(|state| self.join(state));
        (self.flow, self.status) = (least, self.status.filter(|_| agreed));
        self.trace.as_ref().map_or_else(|| outputs.concat(), |trace| trace.choose(&outputs))
    }

    pub(super) fn compound(&mut self, kind: &Kind, input: Input<'_>) -> String {
        match kind {
            Kind::Subshell(list) => self.in_subshell(|walk| walk.list(list, input)),
            Kind::Group(list) => self.list(list, input),
            Kind::If { condition, then, otherwise } => {
                let output = self.list(condition, input);
                let proven = self.proven();
                self.status = None;
                output
                    + &match proven {
                        Some(holds) => {
                            let (taken, other) = if holds { (then, otherwise) } else { (otherwise, then) };
                            let guard = || condition.iter().map(|chain| text_of(&chain.links)).collect();
                            self.ruled_out(guard, |walk| walk.list(other, input));
                            self.list(taken, input)
                        }
                        None => self.one_of(2, |walk, choice| walk.list([then, otherwise][choice], input)),
                    }
            }
            Kind::For { .. } | Kind::Count { .. } | Kind::While { .. } if self.trace.is_some() => {
                self.trace_loop(kind, input)
            }
            Kind::For { name, items, body } => self.for_loop(name, items.as_deref(), body, input),
            Kind::Count { header, body } => self.counting_loop(header, body, input),
            Kind::While { until, condition, body } => self.while_loop(*until, condition, body, input),
            Kind::Case { subject, arms } => self.case(subject, arms, input),
            Kind::Function { name, body } => {
                self.state.functions.insert(name.as_str().into(), body.clone());
                self.trace.iter_mut().for_each(|trace| trace.define(body));
                String::new()
            }
            Kind::Test(words) => {
                let words: Vec<String> = words.iter().map(|word| self.joined(word)).collect();
                self.status = self.conditions(&words);
                String::new()
            }
            Kind::Arithmetic(sum) => {
                self.arithmetic(sum);
                self.status = None;
                String::new()
            }
            Kind::Simple { .. } => String::new(),
        }
    }

    /// The result of `[[ … ]]`, in which each of `&&` and `||` is two words.
    fn conditions(&self, words: &[String]) -> Option<bool> {
        let is_operator =
            |at: usize| words[at + 1..].first() == Some(&words[at]) || at > 0 && words[at - 1] == words[at];
        let is_plain = |(at, word): (usize, &String)| word != "(" && (word != "&" && word != "|" || is_operator(at));
        words.iter().enumerate().all(is_plain).then_some(())?;
        let all = |tests: &[String]| {
            settled_by(
                false,
                tests.split(|word| word == "&").filter(|test| !test.is_empty()).map(|test| self.test(test)),
            )
        };
        settled_by(true, words.split(|word| word == "|").filter(|tests| !tests.is_empty()).map(all))
    }

    /// Sums are not worked out, so any variable that one may set stops being known.
    pub(super) fn arithmetic(&mut self, sum: &Word) -> String {
        let text = self.joined(sum);
        if text.contains('=') || text.contains("++") || text.contains("--") {
            for name in
                text.split(|next: char| !next.is_ascii_alphanumeric() && next != '_').filter(|name| is_name(name))
            {
                self.state.set(name, PLAIN.to_string());
            }
        }
        text
    }

    fn for_loop(&mut self, name: &str, words: Option<&[Word]>, body: &List, input: Input<'_>) -> String {
        let mut items =
            if words.is_none() { self.state.arguments.iter().skip(1).cloned().collect() } else { Vec::new() };
        let mut counted = !items.iter().any(|item| has_hole(item));
        for word in words.unwrap_or_default() {
            let fields = self.fields(word);
            let is_one = |part: &Part| match part {
                Part::Text { text, quoted } => *quoted || !text.contains(['*', '{']),
                Part::Parameter { name, quoted, .. } => *quoted && !name.ends_with('@'),
                Part::Substitution { quoted, .. } => *quoted,
                _ => true,
            };
            counted &= word.iter().all(is_one) || !fields.iter().any(|field| has_hole(field) || field.contains('*'));
            items.extend(fields);
        }
        self.each(items, counted, |walk, item| {
            walk.state.set(name, item.to_owned());
            walk.list(body, input)
        })
    }

    /// One pass for each item. If they are not `counted`, each stands for any number like it.
    pub(crate) fn each(
        &mut self,
        mut items: Vec<String>,
        mut counted: bool,
        mut pass: impl FnMut(&mut Self, &str) -> String,
    ) -> String {
        if items.len() > MAX_PASSES {
            (items, counted) = (vec![shared(&items)], false);
        }
        let mut output = String::new();
        self.loops += 1;
        for item in &items {
            output += &if counted { pass(self, item) } else { self.any_passes(|walk| pass(walk, item)) };
            if self.leaves_loop() {
                break;
            }
        }
        self.loops -= 1;
        self.status = None;
        output
    }

    fn any_passes(&mut self, mut pass: impl FnMut(&mut Self) -> String) -> String {
        let mut maybe =
            |walk: &mut Self| walk.one_of(2, |walk, choice| if choice == 0 { pass(walk) } else { String::new() });
        let before = self.copy_state();
        let output = self.repeatedly(&mut maybe);
        let changed = |(name, values): (&Rc<str>, &Values)| self.state.variables.get(name) != Some(values);
        if before.cwd == self.state.cwd && !before.variables.iter().any(changed) {
            return output;
        }
        // Later passes start from what the first one left.
        output + &self.repeatedly(maybe)
    }

    fn leaves_loop(&mut self) -> bool {
        let flow = self.flow;
        if flow <= Flow::Break {
            self.flow = Flow::Next;
        }
        flow >= Flow::Break || self.is_spent()
    }

    fn counting_loop(&mut self, header: &Word, body: &List, input: Input<'_>) -> String {
        let header = self.arithmetic(header).replace(' ', "");
        let range = || {
            let [start, test, step] = header.split(';').collect::<Vec<_>>()[..] else { return None };
            let (name, first) = start.split_once('=')?;
            let limit = test.strip_prefix(name)?.strip_prefix('<')?;
            let end = limit.trim_start_matches('=').parse::<u32>().ok()?.checked_add(limit.starts_with('=').into())?;
            (step.replace("++", "") == name).then_some((name, first.parse().ok()?..end))
        };
        match range() {
            Some((name, range)) => {
                self.each(range.take(MAX_PASSES + 1).map(|at| at.to_string()).collect(), true, |walk, item| {
                    walk.state.set(name, item.to_owned());
                    walk.list(body, input)
                })
            }
            None => self.each(vec![String::new()], false, |walk, _| walk.list(body, input)),
        }
    }

    fn while_loop(&mut self, until: bool, condition: &List, body: &List, input: Input<'_>) -> String {
        let first = condition.first().and_then(|chain| chain.links.first()?.1.nodes.first());
        if let Some(Node { kind: Kind::Simple { words, .. }, .. }) = first
            && words.first().and_then(bare) == Some("read")
        {
            let text = input.map_or_else(unknown, |input| self.with_file_texts(input));
            let lines = text.lines().map(str::to_owned).collect();
            return self
                .each(lines, !has_hole(&text), |walk, line| walk.list(condition, Some(line)) + &walk.list(body, None));
        }
        let mut output = String::new();
        let is_endless = matches!(first, Some(node) if matches!(&*node.text, "true" | ":" | "false"));
        for _ in 0..if is_endless { 0 } else { MAX_KNOWN_TESTS } {
            // A test that is not known is walked below, as part of a pass.
            if !first.is_some_and(|node| node.text.starts_with('[') || node.text.starts_with("test ")) {
                break;
            }
            output += &self.list(condition, input);
            match self.proven() {
                None => break,
                Some(holds) if holds == until => return output,
                Some(_) => output += &self.each(vec![String::new()], true, |walk, _| walk.list(body, input)),
            }
            if self.flow != Flow::Next {
                return output;
            }
        }
        output + &self.each(vec![String::new()], false, |walk, _| walk.list(condition, input) + &walk.list(body, input))
    }

    fn case(&mut self, word: &Word, arms: &[Arm], input: Input<'_>) -> String {
        let subject = self.joined(word);
        let sure = !has_hole(&subject) && !self.approximate && !arms.iter().any(|arm| arm.falls_through);
        let (mut possible, mut settled, mut is_over) = (Vec::new(), false, false);
        for arm in arms {
            let patterns: Vec<String> = arm.patterns.iter().map(|pattern| self.joined(pattern)).collect();
            self.spend(patterns.iter().map(|pattern| pattern.len().saturating_mul(subject.len()) / 4).sum());
            let sure = sure && !self.is_spent();
            let unclear = !sure || patterns.iter().any(|pattern| has_hole(pattern) || pattern.contains(['?', '[']));
            let matches = patterns.iter().any(|pattern| pattern == "*" || sure && *pattern == subject);
            let may_match =
                matches || unclear || patterns.iter().any(|pattern| pattern.contains('*') && fits(pattern, &subject));
            let is_not_given = self.trace.as_ref().is_some_and(|trace| trace.is_option_not_given(&subject, &patterns));
            if may_match && !is_over && !is_not_given {
                possible.push(&arm.body);
                (settled, is_over) = (matches, matches && !arm.falls_through);
                continue;
            }
            self.ruled_out(
                || patterns.join(" "),
                |walk| {
                    let name = word.iter().find_map(|part| match part {
                        Part::Parameter { name, .. } => Some(name),
                        _ => None,
                    });
                    if let Some((name, value)) = name.zip(patterns.first().filter(|pattern| !pattern.contains('*'))) {
                        walk.state.set(name, value.clone());
                    }
                    walk.list(&arm.body, input)
                },
            );
        }
        self.one_of(possible.len() + usize::from(!settled), |walk, choice| {
            possible.get(choice).map(|body| walk.list(body, input)).unwrap_or_default()
        })
    }
}

fn text_of(links: &[(Join, Pipeline)]) -> String {
    links.iter().flat_map(|(_, pipeline)| &pipeline.nodes).map(|node| &*node.text).collect()
}

/// `&&` is settled by one false result, and `||` by one true one.
fn settled_by(decisive: bool, results: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let results: Vec<Option<bool>> = results.collect();
    if results.contains(&Some(decisive)) { Some(decisive) } else { (!results.contains(&None)).then_some(!decisive) }
}
