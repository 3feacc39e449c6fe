//! What a host may do, as its settings files and then its flags say.

use catalog::Agent;
use effects::shell::UNKNOWN;

use super::document::Node;
use super::invocation::{Invocation, split_rules};
use super::{allowed, fixes, hop};
use crate::host_policy::{HostPolicy, Mode, is_unscoped_shell};
use crate::model::{Confidence, Executor, Gate, Hop, Stakes, Support, Tool};

#[derive(Clone, Default)]
pub(super) struct Permissions {
    mode: Mode,
    allowed: Vec<String>,
    disallowed: Vec<String>,
    /// The only built-in tools that the host has, if they are listed.
    built_in: Option<Vec<String>>,
    /// The tools of attached servers, as rules.
    attached: Vec<String>,
    /// Whether Codex's sandbox lets commands reach the network.
    has_network: bool,
    pub(super) hook: Option<Gate>,
    /// The setting or flag that lets anything run unasked.
    pub(super) lifted: Option<Hop>,
    unresolved: Option<Hop>,
}

/// Gemini CLI's names for its shell, as the rest of the audit knows it.
fn rule(written: &str) -> String {
    written.replacen("run_shell_command", "Bash", 1).replacen("ShellTool", "Bash", 1).replacen(
        "execute_bash",
        "Bash",
        1,
    )
}

fn sandbox_mode(name: &str) -> Option<Mode> {
    match name {
        "read-only" => Some(Mode::ReadOnly),
        "workspace-write" => Some(Mode::AcceptsEdits),
        "danger-full-access" => Some(Mode::Bypasses),
        _ => None,
    }
}

impl Permissions {
    pub(super) fn add_settings(&mut self, file: &str, settings: &Node) {
        for key in ["permissions.defaultMode", "general.defaultApprovalMode", "tools.approvalMode", "sandbox_mode"] {
            let Some(node) = settings.get(key) else { continue };
            let asks =
                key == "sandbox_mode" && matches!(settings.text_at("approval_policy"), "untrusted" | "on-request");
            let mode = Mode::named(&node.text).or(sandbox_mode(&node.text)).filter(|_| !asks);
            self.set_mode(mode.unwrap_or_default(), hop(file, node.line, format!("sets the mode to `{}`", node.text)));
        }
        let asked = settings.texts("permissions.ask").chain(settings.texts("permissions.deny"));
        self.disallowed
            .extend(asked.chain(settings.texts("tools.exclude")).chain(settings.texts("excludeTools")).map(rule));
        for node in
            ["permissions.allow", "tools.allowed", "allowedTools"].into_iter().flat_map(|key| settings.items(key))
        {
            self.allow(&node.text, &hop(file, node.line, ""));
        }
        if let Some(key) = ["tools.core", "coreTools"].into_iter().find(|key| settings.get(key).is_some()) {
            self.built_in = Some(settings.texts(key).map(rule).collect());
        }
        self.has_network |= settings.text_at("sandbox_workspace_write.network_access") == "true";
        for server in settings.items("mcpServers").iter().filter(|server| !server.text_at("command").ends_with("sayso"))
        {
            let listed: Vec<String> =
                server.texts("includeTools").map(|it| format!("mcp__{}__{it}", server.key)).collect();
            let rules = if listed.is_empty() { vec![format!("mcp__{}", server.key)] } else { listed };
            if server.text_at("trust") == "true" {
                self.allowed.extend(rules.clone());
            }
            self.attached.extend(rules);
        }
    }

    pub(super) fn add_flags(&mut self, invocation: &Invocation, at: &Hop) {
        let noted = |note: String| Hop { place: at.place.clone(), note };
        let agent = invocation.agent;
        if agent.allow_flags().any(|flag| invocation.has(flag) && !flag.to_lowercase().contains("tool")) {
            self.set_mode(Mode::AcceptsEdits, at.clone());
        }
        let flags: Vec<_> = agent.sandbox_flags().collect();
        let sandbox = invocation.value(&flags).or(invocation.setting("sandbox_mode")).filter(|_| !flags.is_empty());
        if let Some(name) = invocation.value(&["--permission-mode", "--approval-mode"]).or(sandbox) {
            self.set_mode(
                Mode::named(name).or(sandbox_mode(name)).unwrap_or_default(),
                noted(format!("sets `{name}`")),
            );
            self.unresolved = name.contains(UNKNOWN).then(|| noted("sets a mode that could not be resolved".into()));
        }
        self.has_network |= invocation.setting("sandbox_workspace_write.network_access") == Some("true");
        if self.has_network && self.mode == Mode::AcceptsEdits {
            self.set_mode(Mode::Bypasses, noted("lets any command in its sandbox reach the network".into()));
        }
        if let Some(flag) = agent.bypass_flags().find(|flag| invocation.has(flag)) {
            self.set_mode(Mode::Bypasses, noted(format!("passes `{flag}`")));
        }
        // A script that can start several hosts picks flags for each, and only its default host's are resolved.
        if Agent::all()
            .flat_map(Agent::bypass_flags)
            .any(|flag| flag.starts_with("--dangerously") && invocation.has(flag))
        {
            self.set_mode(Mode::Bypasses, at.clone());
        }
        let rules = |names: &[&str]| invocation.values(names).into_iter().flat_map(split_rules).collect::<Vec<_>>();
        self.disallowed.extend(rules(&["--disallowedTools", "--disallowed-tools", "--deny-tool"]));
        for rule in rules(&["--allowedTools", "--allowed-tools", "--allow-tool", "--trust-tools"]) {
            self.allow(&rule, at);
        }
        if invocation.value(&["--tools"]).is_some_and(|tools| tools != "default" && !tools.contains(UNKNOWN)) {
            self.built_in = Some(rules(&["--tools"]));
        }
        if agent.hookless_flags().any(|flag| invocation.has(flag)) {
            self.hook = None;
        }
    }

    pub(super) fn set_mode(&mut self, mode: Mode, by: Hop) {
        if mode == Mode::Bypasses {
            self.lifted = Some(by);
        } else if self.mode == Mode::Bypasses {
            self.lifted = None;
        }
        self.mode = mode;
    }

    pub(super) fn allow(&mut self, written: &str, at: &Hop) {
        let rule = rule(written);
        if is_unscoped_shell(&rule) && !self.disallowed.contains(&rule) {
            let note = format!("allows `{written}`, which is any command");
            self.lifted.get_or_insert(Hop { place: at.place.clone(), note });
        }
        self.allowed.push(rule);
    }

    /// With nobody to ask, only the tools that run unasked count.
    pub(super) fn executor(mut self, agent: Agent, at: Hop, confidence: Confidence) -> Executor {
        let only_listed = self.built_in.as_ref().is_some_and(|tools| !tools.iter().any(|tool| is_unscoped_shell(tool)))
            && self.attached.iter().all(|rule| rule.matches("__").count() > 1);
        if self.mode == Mode::Bypasses && only_listed {
            // Bypassing permissions adds no tool, so the list of tools is the allow list.
            self.allowed = [self.built_in.take().unwrap_or_default(), self.attached.clone()].concat();
            self.mode = Mode::Denies;
        }
        self.allowed.retain(|rule| !self.disallowed.contains(rule));
        let mut policy = HostPolicy::new(at.clone());
        // A rule for one command or one remote tool is a yes given in advance, and an edit can be taken back.
        policy.allowed = self.allowed.iter().filter(|rule| is_unscoped_shell(rule)).map(|_| "Bash".into()).collect();
        policy.mode = if self.mode == Mode::AcceptsEdits { Mode::Asks } else { self.mode };
        policy.attached = self.attached.iter().map(|rule| allowed::tool(rule)).collect();
        policy.hook = self.hook.unwrap_or(Gate::Absent);
        (policy.disallowed, policy.built_in) = (self.disallowed, self.built_in);
        let judged = policy.judge();

        let mut tools: Vec<Tool> = match self.mode {
            Mode::Bypasses => judged.tools,
            Mode::ReadOnly => Vec::new(),
            _ => self.allowed.iter().map(|rule| allowed::tool(rule)).collect(),
        };
        tools.extend((self.mode == Mode::AcceptsEdits).then(|| allowed::tool("Edit")));
        if agent.id() != "claude" {
            tools.retain(|tool| tool.stakes != Stakes::OneWay || !matches!(tool.name.as_str(), "Write" | "Edit"));
            tools.iter_mut().filter(|tool| tool.name == "Bash").for_each(|tool| tool.name = "its shell".into());
        }
        let (gate, boundary) = match self.unresolved.filter(|_| self.mode != Mode::Bypasses) {
            Some(unresolved) => {
                tools.push(Tool {
                    name: "its own tools".into(),
                    stakes: Stakes::Unresolved,
                    defined: None,
                    acts: None,
                });
                (Gate::Unknown(unresolved.clone()), Support::Weak(unresolved))
            }
            None => (judged.gate, judged.boundary),
        };
        let path = [at.clone()].into_iter().chain(self.lifted.filter(|lifted| lifted.place != at.place)).collect();
        Executor {
            at,
            path,
            tools,
            gate,
            boundary,
            attended: true,
            started_by: None,
            confidence,
            gate_fix: fixes::gate(agent),
        }
    }
}
