//! GitHub workflows: which events reach an agent, what it may do there, and who hears of it.

mod actions;
mod condition;
mod event;
mod scope;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use self::event::Event;
use self::scope::Scope;
use super::document::Node;
use super::reader::{Reader, Start};
use super::shell::{self, Step};
use super::started::Launch;
use super::uncatalogued::{self, PROVIDERS, Suspect, model_key};
use super::{fixes, holds_any, hop, programs, signs};
use crate::model::{Confidence, Gate, Hop, Run, Stakes, Support};
use crate::rule::Rule;
use crate::sources::{folder_of, join};

/// GitHub allows ten levels of workflows, and real ones use two.
const MAX_CALLS: usize = 4;
const MAX_JOBS: usize = 2000;
/// Secrets that the job's permissions limit, or that reach a model under a name that does not say so.
const HARMLESS_SECRETS: &str = "github_token google_api";

/// Reads one workflow, and returns the scripts that it runs.
pub(super) fn read(reader: &mut Reader<'_, '_>, file: &str) -> Vec<String> {
    let Some(workflow) = reader.tree.document(file) else { return Vec::new() };
    let events =
        event::unprompted(file, &workflow, reader.tree.text(file).is_some_and(|text| text.contains("event.action")));
    let mut walk = Walk { reader, entered: Vec::new(), path: Vec::new(), jobs: 0, traced: HashMap::new() };
    for event in events.iter().map(Some).chain([None]) {
        walk.workflow(Scope { file, workflow: &workflow, job: &workflow, event, inputs: &[] }, &Caller::default());
    }
    walk.entered
}

struct Walk<'w, 'a, 's> {
    reader: &'w mut Reader<'a, 's>,
    entered: Vec<String>,
    /// The calls of reusable workflows and local actions that led here.
    path: Vec<Hop>,
    jobs: usize,
    /// Most steps read the same under each event.
    traced: HashMap<Script, Rc<[Step]>>,
}

/// A step's file, line, text and variables.
type Script = (String, u32, String, Vec<(String, String)>);

/// What a job inherits from around it.
#[derive(Clone, Default)]
struct Caller {
    /// The permissions, if they let the token change nothing.
    read_only: Option<Hop>,
    notice: Support,
}

impl Walk<'_, '_, '_> {
    fn workflow(&mut self, scope: Scope<'_>, caller: &Caller) {
        let jobs = scope.workflow.items("jobs");
        for job in jobs {
            self.jobs += 1;
            let scope = Scope { job, ..scope };
            if self.jobs > MAX_JOBS || !is_reached(scope, &mut HashSet::new()) {
                continue;
            }
            let after = jobs
                .iter()
                .filter(|later| later.texts("needs").any(|name| name == &*job.key) && !only_on_failure(later));
            let notices = after.map(|later| self.notice(Scope { job: later, ..scope }, later.items("steps")));
            let notice = notices.fold(caller.notice.clone(), Support::or);
            let permissions = job.get("permissions").or(scope.workflow.get("permissions"));
            let read_only = permissions.map_or(caller.read_only.clone(), |it| read_only(scope.file, it));
            let caller = Caller {
                read_only: read_only
                    .filter(|_| !holds_credentials(job) && !scope.workflow.get("env").is_some_and(holds_credentials)),
                notice,
            };
            match job.get("uses") {
                Some(_) => {
                    self.call(scope, job, &caller);
                    self.published(scope, job, &caller);
                }
                None => self.steps(scope, job.items("steps"), &caller),
            }
        }
    }

    /// Follows `uses: ./…` into a reusable workflow or a composite action.
    fn call(&mut self, scope: Scope<'_>, node: &Node, caller: &Caller) {
        let Some(uses) = node.get("uses").filter(|uses| uses.text.starts_with("./") && self.path.len() < MAX_CALLS)
        else {
            return;
        };
        let (tree, top) = (self.reader.tree, scope.file.split(".github/").next().map_or("", folder_of));
        let path = join(top, &uses.text);
        let files = [join(&path, "action.yml"), join(&path, "action.yaml"), path];
        let Some((file, called)) = files.iter().find_map(|file| Some((file, tree.document(file)?))) else { return };
        let defaults = called.items("on.workflow_call.inputs").iter().chain(called.items("inputs"));
        let mut inputs: Vec<_> = defaults.map(|it| (it.key.to_string(), it.text_at("default").to_owned())).collect();
        inputs.extend(node.items("with").iter().map(|it| (it.key.to_string(), scope.fill(&it.text))));
        self.path.push(hop(scope.file, uses.line, format!("calls {file}")));
        self.jobs += 1;
        match called.get("runs") {
            Some(runs) if self.jobs <= MAX_JOBS => {
                self.steps(Scope { file, job: runs, inputs: &inputs, ..scope }, runs.items("steps"), caller)
            }
            _ => self.workflow(Scope { file, workflow: &called, inputs: &inputs, ..scope }, caller),
        }
        self.path.pop();
    }

    fn trace(&mut self, scope: Scope<'_>, step: &Node) -> Rc<[Step]> {
        let stated = [
            step.text_at("shell"),
            scope.job.text_at("defaults.run.shell"),
            scope.workflow.text_at("defaults.run.shell"),
        ];
        let shell = stated.into_iter().find(|it| !it.is_empty());
        let is_shell = shell.is_none_or(|it| !holds_any(it, "pwsh powershell python cmd node"));
        let Some(run) = step.get("run").filter(|_| is_shell) else { return Rc::default() };
        let variables = scope.variables(step).map(|it| (it.key.to_string(), scope.fill(&it.text))).collect();
        let script = (scope.file.to_owned(), run.text_line, scope.fill(&run.text), variables);
        let steps = self.traced.entry(script).or_insert_with_key(|(file, line, text, variables)| {
            let trace = shell::trace(self.reader.tree, file, *line, text, variables);
            self.entered.extend(trace.entered);
            trace.steps.into()
        });
        Rc::clone(steps)
    }

    fn notice(&mut self, scope: Scope<'_>, steps: &[Node]) -> Support {
        let steps = steps.iter().filter(|step| scope.admits(step) && !only_on_failure(step));
        steps
            .map(|step| actions::notice(scope.file, step).or(signs::notice(&self.trace(scope, step))))
            .fold(Support::Missing, Support::or)
    }

    fn steps(&mut self, scope: Scope<'_>, steps: &[Node], caller: &Caller) {
        let (tree, by_outsider) = (self.reader.tree, scope.event.is_some_and(Event::is_an_outsiders));
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| scope.admits(step)) {
            if by_outsider
                && actions::checks_the_actor(step)
                && holds_any(&actions::code(step), "setFailed exit throw check-user")
            {
                return;
            }
            let mut launches = Vec::new();
            let input = |name: &str| step.get("with").map_or(String::new(), |with| scope.fill(with.text_at(name)));
            if let Some(mut action) = actions::agent(tree, scope.file, step, &input) {
                let mentioned = [scope.job, step].iter().any(|node| node.text_at("if").contains(".body"));
                if by_outsider && action.members_only {
                    if mentioned || !action.has_prompt || scope.event.is_some_and(Event::is_a_message) {
                        continue;
                    }
                    action.launch.executor.confidence = Confidence::Medium;
                }
                launches.push((action.launch, Vec::new(), action.has_own_token));
            } else {
                self.published(scope, step, caller);
            }
            let commands = self.trace(scope, step);
            for (at, command) in commands.iter().enumerate() {
                let route = || command.route.iter().map(|frame| frame.hop.clone()).collect();
                let later = &commands[at + 1..];
                if let Some(launch) =
                    Launch::of(tree, command, later).or_else(|| self.other_agent(scope, step, command, later, caller))
                {
                    self.reader.see(command);
                    launches.push((launch, route(), false));
                }
            }
            let runs_more = step.text_at("uses").starts_with("./")
                || commands.iter().any(|command| programs::entry(tree, command).is_some());
            if launches.is_empty() && !runs_more {
                continue;
            }
            let caller =
                Caller { notice: caller.notice.clone().or(self.notice(scope, &steps[index + 1..])), ..caller.clone() };
            for (launch, route, has_own_token) in launches {
                self.add(
                    scope,
                    launch,
                    route,
                    &Caller { read_only: caller.read_only.clone().filter(|_| !has_own_token), ..caller.clone() },
                );
            }
            self.programs(scope, &commands, &caller);
            self.call(scope, step, &caller);
        }
    }

    /// A command that starts neither a host nor source code that is read.
    fn other_agent(
        &mut self,
        scope: Scope<'_>,
        step: &Node,
        command: &Step,
        later: &[Step],
        caller: &Caller,
    ) -> Option<Launch> {
        let tree = self.reader.tree;
        let event = scope.event.filter(|_| caller.read_only.is_none() && programs::entry(tree, command).is_none())?;
        let suspect = uncatalogued::suspect(tree, command, later, scope.variables(step).find_map(key_in))?;
        let path: Vec<Hop> = self.path.iter().chain(command.route.iter().map(|frame| &frame.hop)).cloned().collect();
        self.reader.settle(suspect, Rule::WorkflowNoConsent, &event.trigger, &path)
    }

    /// An action or a workflow from another repository, which is handed a model's key.
    fn published(&mut self, scope: Scope<'_>, node: &Node, caller: &Caller) {
        let uses = node.get("uses").filter(|uses| !uses.text.starts_with("./") && caller.read_only.is_none());
        let key = ["with", "env", "secrets"].into_iter().flat_map(|table| node.items(table)).find_map(key_in);
        if let (Some(event), Some(uses), Some(key)) = (scope.event, uses, key) {
            let name = uses.text.split('@').next().unwrap_or_default();
            let suspect = Suspect::Unknown(hop(scope.file, uses.line, format!("gives `{key}` to `{name}`")));
            self.reader.settle(suspect, Rule::WorkflowNoConsent, &event.trigger, &self.path);
        }
    }

    fn add(&mut self, scope: Scope<'_>, launch: Launch, route: Vec<Hop>, caller: &Caller) {
        let Launch { mut executor, mut boundary, notice } = launch;
        if let Some(permissions) = &caller.read_only {
            // The runner is thrown away, so nothing leaves it but what later steps take.
            executor.tools.iter_mut().for_each(|tool| tool.stakes = tool.stakes.min(Stakes::Draft));
            boundary = Support::Present(permissions.clone());
        }
        executor.gate = Gate::Elsewhere;
        let confidence = executor.confidence;
        let number = self.reader.add(executor);
        self.reader.model.runs.extend(scope.event.map(|event| Run {
            path: [self.path.clone(), route].concat(),
            boundary,
            notice: notice.or(caller.notice.clone()),
            in_workflow: true,
            consent_fix: fixes::WORKFLOW,
            ..super::run(event.trigger.clone(), number, confidence)
        }));
    }

    /// The project's own programs, which may hold an agent.
    fn programs(&mut self, scope: Scope<'_>, commands: &[Step], caller: &Caller) {
        let Some(event) = scope.event.filter(|_| caller.read_only.is_none()) else { return };
        let start = Start {
            trigger: event.trigger.clone(),
            path: self.path.clone(),
            periodic: true,
            notice: caller.notice.clone(),
        };
        let before = self.reader.model.runs.len();
        for (at, command) in commands.iter().enumerate() {
            self.reader.program(command, &commands[at + 1..], Some(&start));
        }
        for run in &mut self.reader.model.runs[before..] {
            (run.in_workflow, run.consent_fix) = (true, fixes::WORKFLOW);
        }
    }
}

/// A job is skipped with any that it needs, unless its condition says otherwise.
fn is_reached<'a>(scope: Scope<'a>, seen: &mut HashSet<&'a str>) -> bool {
    let needed = scope.job.texts("needs").filter_map(|name| scope.workflow.get("jobs")?.get(name));
    let regardless = holds_any(scope.job.text_at("if"), "always() cancelled() failure()");
    scope.admits(scope.job)
        && (regardless
            || needed.into_iter().all(|job| !seen.insert(&job.key) || is_reached(Scope { job, ..scope }, seen)))
}

/// The model's key that a variable or an input is named after, or is set to.
fn key_in(setting: &Node) -> Option<&str> {
    let secret = setting.text.split_once("secrets.").map(|(_, name)| name);
    secret.and_then(model_key).or_else(|| model_key(&setting.key).filter(|_| setting.text.contains("${{")))
}

fn only_on_failure(node: &Node) -> bool {
    let condition = node.text_at("if");
    condition.contains("failure()") && !holds_any(condition, "!failure() success()")
}

fn read_only(file: &str, permissions: &Node) -> Option<Hop> {
    let writes = |scope: &Node| &*scope.text == "write" && &*scope.key != "id-token";
    let changes_nothing = &*permissions.text != "write-all" && !permissions.children.iter().any(writes);
    changes_nothing.then(|| hop(file, permissions.line, "gives the job a token that only reads"))
}

/// Whether anything in a job hands it a secret that its permissions do not limit.
fn holds_credentials(job: &Node) -> bool {
    let steps = job.items("steps").iter().chain([job]);
    let mut values =
        steps.flat_map(|node| node.items("env").iter().chain(node.items("with"))).chain(job.children.iter());
    values.any(|value| {
        let text = value.text.to_lowercase();
        text.split("secrets.")
            .skip(1)
            .filter_map(|rest| rest.split([' ', '}']).next())
            .any(|name| !holds_any(name, HARMLESS_SECRETS) && !holds_any(name, PROVIDERS))
    })
}
