//! mise's tasks, in its TOML files and in its folders of scripts.

use serde_json::Value;

use super::Command;
use crate::languages::code::Language;
use crate::shell::Walk;
use crate::text::{PLAIN, fits};

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str)
}

impl Walk<'_> {
    pub(super) fn mise(&mut self, call: &Command<'_>) -> String {
        let mut tasks = serde_json::Map::new();
        let files = call.program.setting("files");
        self.nearest(files, true);
        for text in files.split(' ').filter_map(|file| self.file_text(file)) {
            let mut settings: Value = toml::from_str(&with_variables(text)).unwrap_or_default();
            tasks.extend(
                settings.get_mut("tasks").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default(),
            );
        }
        let (words, default) = (call.args.from(call.taken), ["default".to_owned()]);
        let commands = if words.is_empty() && call.taken > 0 { &default } else { words }.split(|word| word == ":::");
        let commands = commands.filter_map(|words| words.split_first());
        commands.map(|(name, arguments)| self.mise_task(&tasks, name, arguments, call)).collect()
    }

    fn mise_task(
        &mut self,
        tasks: &serde_json::Map<String, Value>,
        name: &str,
        arguments: &[String],
        call: &Command<'_>,
    ) -> String {
        let is_named =
            |(key, task): &(&String, &Value)| fits(name, key) || texts(&task["alias"]).any(|alias| alias == name);
        let chosen: Vec<_> = tasks.iter().filter(is_named).collect();
        if chosen.is_empty() {
            let files = call.program.words("folders").map(|folder| format!("{folder}/{}", name.replace(':', "/")));
            let mut files = files.flat_map(|file| [format!("{file}.sh"), file]);
            return files
                .find_map(|file| self.script(&file, arguments, call.input))
                .unwrap_or_else(|| self.unread_task(name));
        }
        let run = |walk: &mut Self, task: &Value| {
            let called = task["run"]
                .as_array()
                .into_iter()
                .flatten()
                .flat_map(|step| texts(&step["task"]).chain(texts(&step["tasks"])));
            let others = texts(&task["depends"]).chain(called).chain(texts(&task["depends_post"]));
            let mut output: String = others
                .map(|other| walk.mise_task(tasks, other.split(' ').next().unwrap_or(other), &[], call))
                .collect();
            texts(&task["dir"]).for_each(|folder| walk.enter(&without_templates(folder)));
            let scripts = texts(task).chain(texts(&task["run"])).chain(texts(&task["file"]));
            let language = |text: &str| {
                let words = text.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::split_whitespace);
                words.map(|mut words| words.find(|word| !fits("*/env|-*", word)).unwrap_or_default().to_owned())
            };
            let (scripts, programs): (Vec<_>, Vec<_>) =
                scripts.partition(|text| language(text).is_none_or(|name| name.ends_with("sh")));
            for text in programs {
                output += &walk.inline_code(text, Language::named(&language(text).unwrap_or_default()), arguments);
            }
            let mut text = scripts.into_iter().map(without_templates).collect::<Vec<_>>().join("\n");
            if !arguments.is_empty() && !text.ends_with('\n') {
                text += " \"$@\"";
            }
            let arguments = arguments.iter().filter(|word| *word != "--").cloned();
            output +=
                &walk.new_shell(&text, &[name.to_owned()].into_iter().chain(arguments).collect::<Vec<_>>(), call.input);
            output
        };
        let each = |(key, task)| {
            self.unless_active(format!("mise {key}"), |walk| {
                walk.deeper(|walk| walk.in_subshell(|walk| run(walk, task)))
            })
        };
        chosen.into_iter().map(each).collect()
    }
}

fn without_templates(text: &str) -> String {
    let text = text.replace("{{config_root}}", ".").replace("{{ config_root }}", ".").replace("}}", "{{");
    text.split("{{").step_by(2).collect::<Vec<_>>().join(&PLAIN.to_string())
}

/// A file's text, with its own `[vars]` filled in.
fn with_variables(text: String) -> String {
    let settings: Value = toml::from_str(&text).unwrap_or_default();
    let variables = settings["vars"].as_object().into_iter().flatten().take(32);
    let plain = variables.filter_map(|(name, value)| Some((name, value.as_str().filter(|value| is_plain(value))?)));
    plain.fold(text, |text, (name, value)| {
        text.replace(&format!("{{{{vars.{name}}}}}"), value).replace(&format!("{{{{ vars.{name} }}}}"), value)
    })
}

/// Whether it can stand in any TOML string, and brings in no further variable.
fn is_plain(value: &str) -> bool {
    value.len() < 256 && !value.contains(['"', '\'', '\\', '\n', '{'])
}
