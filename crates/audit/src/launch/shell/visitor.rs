//! Records the commands that the walk reaches, and leads it into the project's scripts and recipes.

use std::collections::HashMap;
use std::rc::Rc;

use effects::shell::trace::{Follow, Site, Source, Via, Visitor};
use effects::shell::{Input, Script, UNKNOWN};

use super::{Frame, Role, SUPERVISES, Step, Trace, defaults, wrappers};
use crate::launch::invocation::agent_named;
use crate::launch::tree::Tree;
use crate::launch::{kind, recipes};
use crate::sources::name_of;

/// How often one function or script is walked in each kind of context. Later calls seldom show anything new.
const MAX_VISITS: u8 = 8;
/// How deep functions, scripts and quoted commands may call each other.
const MAX_CALLS: usize = 40;
/// Longer text is a file's content, and nothing that a script builds a command from.
const MAX_CONTENTS: usize = 64 << 10;

const FORWARDS: &str = "$@";

/// What holds at one point of the walk.
#[derive(Clone, Default)]
struct Scope {
    route: Rc<Vec<Frame>>,
    /// The scripts and functions being walked.
    active: Rc<Vec<String>>,
    /// Where the arguments of the current function were written, and what they are.
    caller: Option<Rc<Step>>,
}

pub(super) struct Tracer<'a, 's> {
    tree: &'a Tree<'s>,
    file: &'a str,
    text: &'a str,
    scope: Scope,
    outer: Vec<Scope>,
    /// How often each function and script has been walked: outside or inside a loop, and handed a command that matters or not.
    visits: HashMap<String, [u8; 4]>,
    /// Whether the first file's functions are called from other files, or by a name that it is given.
    is_called_unseen: Option<bool>,
    pub(super) trace: Trace,
}

impl<'a, 's> Tracer<'a, 's> {
    pub(super) fn new(tree: &'a Tree<'s>, file: &'a str, text: &'a str) -> Self {
        let scope = Scope { active: Rc::new(vec![file.into()]), ..Scope::default() };
        let (outer, visits, is_called_unseen, trace) = Default::default();
        Self { tree, file, text, scope, outer, visits, is_called_unseen, trace }
    }

    fn push(&mut self, site: &Site, role: Role, note: impl Into<String>) {
        Rc::make_mut(&mut self.scope.route).push(Frame { hop: Step::at(site).hop(note), role });
    }

    fn may_visit(&mut self, id: &str, arguments: &[String]) -> bool {
        let in_loop = self.scope.route.iter().any(|frame| frame.role == Role::Loop);
        let matters = |program: &str| agent_named(program).is_some() || program == "create";
        let is_telling = arguments.iter().any(|word| matters(word.split(' ').next().unwrap_or(word)));
        let visits = &mut self.visits.entry(id.into()).or_default()[usize::from(in_loop) * 2 + usize::from(is_telling)];
        *visits = visits.saturating_add(1);
        // Inside a function that is named after a program, the name means the program.
        *visits <= MAX_VISITS && !self.scope.active.iter().any(|active| active == id)
    }

    fn record(&mut self, words: &[String], input: Input<'_>, site: &Site) {
        // A helper that runs whatever it is handed is not where the command was written.
        let handed =
            self.scope.caller.as_deref().filter(|it| site.text.contains(FORWARDS) && it.words.contains(&words[0]));
        self.trace.steps.push(Step {
            words: words.to_vec(),
            input: input.unwrap_or_default().into(),
            writes: site.writes.clone(),
            route: Rc::clone(handed.map_or(&self.scope.route, |caller| &caller.route)),
            ..handed.cloned().unwrap_or_else(|| Step::at(site))
        });
    }

    /// A loop that waits for a person each time round does not go on by itself.
    fn wait_for_a_person(&mut self) {
        let loops = Rc::make_mut(&mut self.scope.route).iter_mut().filter(|frame| frame.role == Role::Loop);
        loops.for_each(|frame| (frame.role, frame.hop.note) = (Role::Call, "asks a person each time round".into()));
    }

    fn source(&self, id: &str, file: &str, line: u32, text: &str) -> Source {
        Source { id: id.into(), file: file.into(), line, script: self.tree.script(text) }
    }

    fn sourced(&self, words: &[String], site: &Site) -> Option<Follow> {
        let file = self.tree.find(words.get(1)?, &site.file)?;
        Some(Follow::Sourced(self.source(file, file, 1, &self.tree.text(file)?)))
    }

    fn script(&self, words: &[String], site: &Site) -> Option<Follow> {
        let file = self.tree.find(words.first().filter(|path| path.contains(['/', '.']))?, &site.file)?;
        let text = self.tree.sources.text(file).ok().filter(|text| kind::is_shell_script(file, text))?;
        Some(Follow::Script(self.source(file, file, 1, &text), words[1..].to_vec()))
    }

    /// `npm run NAME` or `make NAME`.
    fn recipe(&self, words: &[String], site: &Site) -> Option<Follow> {
        let (name, kind) = match name_of(&words[0]) {
            "make" => ("Makefile", kind::Kind::Makefile),
            "just" => ("justfile", kind::Kind::Makefile),
            program if wrappers::is_task_runner(program) => ("package.json", kind::Kind::Package),
            _ => return None,
        };
        let file = self.tree.nearest(name, &site.file)?;
        let recipe = recipes::read(self.tree, &file, kind).into_iter().find(|it| words[1..].contains(&it.name))?;
        let source = self.source(&recipes::id(&file, &recipe.name), &file, recipe.line, &recipe.text);
        Some(Follow::Script(source, vec![UNKNOWN.into()]))
    }

    fn leads_to(&self, words: &[String], input: Input<'_>, site: &Site) -> Option<Follow> {
        match name_of(&words[0]) {
            _ if words[0] == "source" || words[0] == "." => self.sourced(words, site),
            "alias" => Some(Follow::Texts(vec![words.last()?.split_once('=')?.1.into()])),
            program if wrappers::takes_text(program) => {
                let texts = words[1..].iter().map(String::as_str).filter(|word| word.contains([' ', '/']));
                let piped = input.filter(|_| wrappers::SHELLS.contains(&program) && site.text.contains("<<"));
                Some(Follow::Texts(texts.chain(piped).map(String::from).collect()))
            }
            _ => self.recipe(words, site).or_else(|| self.script(words, site)),
        }
    }
}

impl Visitor for Tracer<'_, '_> {
    fn parse(&self, text: &str) -> Rc<Script> {
        self.tree.script(text)
    }

    fn enter(&mut self, via: Via<'_>, site: &Site) -> bool {
        let id = match via {
            Via::Function { name, file, arguments } => Some((recipes::id(file, name), arguments)),
            Via::Script { id, words } => Some((id.into(), words)),
            Via::Text => Some((String::new(), &[][..])),
            Via::Branch | Via::Loop | Via::Wrapper(_) => None,
        };
        if let Some((id, words)) = &id
            && (self.scope.active.len() == MAX_CALLS || !id.is_empty() && !self.may_visit(id, words))
        {
            return false;
        }
        self.outer.push(self.scope.clone());
        match via {
            Via::Function { name, arguments, .. } => {
                if !site.text.contains(FORWARDS) || self.scope.caller.is_none() {
                    let (words, route) = (arguments.to_vec(), Rc::clone(&self.scope.route));
                    self.scope.caller = Some(Rc::new(Step { words, route, ..Step::at(site) }));
                }
                self.push(site, Role::Call, format!("calls `{name}`"));
            }
            Via::Script { id, .. } => {
                self.trace.entered.push(id.into());
                self.push(site, Role::Call, format!("runs {}", id.replace('#', ": ")));
            }
            Via::Loop => {
                let function = self.scope.active.last().and_then(|id| id.split_once('#')).map_or("", |(_, name)| name);
                if defaults::goes_on_by_itself(&site.text, function) {
                    self.push(site, Role::Loop, "prompts the agent again and again");
                }
            }
            Via::Wrapper(words) if name_of(&words[0]) == "sayso" => self.push(site, Role::Supervisor, SUPERVISES),
            Via::Wrapper(words) if wrappers::has_no_network(words) => {
                self.push(site, Role::Sandbox, "runs it in a container with no network");
            }
            Via::Branch | Via::Text | Via::Wrapper(_) => {}
        }
        if let Some((id, _)) = id {
            Rc::make_mut(&mut self.scope.active).push(id);
        }
        true
    }

    fn leave(&mut self) {
        self.scope = self.outer.pop().unwrap_or_default();
    }

    fn command(
        &mut self,
        words: &[String],
        input: Input<'_>,
        site: &Site,
        is_function: &dyn Fn(&str) -> bool,
    ) -> Follow {
        let inner = wrappers::inner(words, is_function).map(Follow::Inner);
        if let Some(follow) = inner.or_else(|| self.leads_to(words, input, site)) {
            return follow;
        }
        self.record(words, input, site);
        Follow::Prints(match name_of(&words[0]) {
            "read" if input.is_none() && !words.iter().any(|word| word.starts_with('-') && word.contains('t')) => {
                self.wait_for_a_person();
                None
            }
            "cat" if words.len() > 1 => {
                Some(words[1..].iter().map(|path| self.contents(path, site).unwrap_or(UNKNOWN.into())).collect())
            }
            // These seldom change what matters in a name or a list of flags.
            "cat" | "tr" | "sed" | "tee" | "head" | "envsubst" => input.map(String::from),
            _ => None,
        })
    }

    fn contents(&self, path: &str, site: &Site) -> Option<String> {
        let text = self.tree.sources.text(self.tree.find(path, &site.file)?).ok()?;
        (text.len() < MAX_CONTENTS).then(|| text.to_string())
    }

    fn is_opt_in(&self, guard: &str) -> bool {
        defaults::lifts_the_gate(guard)
    }

    fn assumed(&self, name: &str, missing: bool) -> Option<String> {
        defaults::host_in(name).or_else(|| (missing && defaults::lifts_the_gate(name)).then(String::new))
    }

    fn choose(&self, values: &[String]) -> Option<usize> {
        defaults::most_telling(values)
    }

    /// A function that looks for a host prints a candidate on each of its ways out.
    fn substituted(&self, output: String) -> String {
        match output.lines().find(|line| output.len() < 200 && agent_named(line).is_some()) {
            Some(host) => host.into(),
            None if output.len() > MAX_CONTENTS => UNKNOWN.into(),
            None => output,
        }
    }

    fn is_left_over(&mut self, name: &str, all: &[Rc<str>]) -> bool {
        let is_unvisited = |name: &str| !self.visits.contains_key(&recipes::id(self.file, name));
        let dispatches = |line: &str| line.trim_start().starts_with("\"$@\"") || line.contains("\"cmd_$");
        let is_called_unseen = || all.iter().all(|name| is_unvisited(name)) || self.text.lines().any(dispatches);
        *self.is_called_unseen.get_or_insert_with(is_called_unseen) && is_unvisited(name)
    }
}
