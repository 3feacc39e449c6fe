//! What starts a module as a program: a command line, a worker, a container or a served graph.

use program::{Kind, Language, Node};
use serde_json::Value;

use super::{Caller, Roots, Start};
use crate::agents::syntax::{chain, given_name};
use crate::facts::Effect;
use crate::link::Env;
use crate::model::Confidence;
use crate::sources::{folder_of, join, name_of};
use crate::words;

/// The sources of a Lambda's events that are not a person.
const EVENTS: [&str; 5] = ["schedule", "sqs", "sns", "s3", "eventbridge"];

impl<'p> Roots<'_, 'p> {
    pub(super) fn starters(&self, module: Node<'p>) -> Vec<Caller<'p>> {
        // Airflow runs the tasks that a module makes under its `DAG`.
        let dags = module.module().mentions("DAG").filter_map(Node::called).filter_map(|it| self.scheduling(it));
        [
            self.launchers(module),
            self.container_runs(module),
            self.served_graph_runs(module),
            dags.map(Caller::Unprompted).collect(),
        ]
        .concat()
    }

    /// A handler that a SAM template or a `serverless.yml` gives an event of a schedule, a queue or a bucket.
    pub(super) fn deployed_with_a_trigger(&self, function: Node<'p>) -> Option<Start<'p>> {
        let sources = self.code.sources;
        let name = Some(function.name()).filter(|it| !it.is_empty()).unwrap_or(given_name(function));
        let handler = format!("{}.{name}", name_of(self.code.link.path(function)).split('.').next()?);
        let is_a_template = |path: &&String| {
            matches!(name_of(path).rsplit_once('.'), Some(("template" | "serverless", "yaml" | "yml")))
        };
        let mut templates =
            sources.documents.iter().filter(|_| words::ends_with(name, "handler")).filter(is_a_template);
        templates.find_map(|path| {
            let text = sources.text(path).ok()?.to_lowercase();
            let own = text
                .split("handler:")
                .find(|it| it.lines().next().is_some_and(|it| it.trim_end().ends_with(&handler.to_lowercase())))?;
            let event = EVENTS
                .into_iter()
                .find(|it| own.contains(&format!("type: {it}")) || own.contains(&format!("- {it}:")))?;
            Some(Start::new(function, format!("is started by each `{event}` event, as {path} says"), Confidence::High))
        })
    }

    /// A package with an image of its own runs where the rest of the project runs a container and waits for it.
    fn container_runs(&self, module: Node<'p>) -> Vec<Caller<'p>> {
        let (sources, path) = (self.code.sources, self.code.link.path(module));
        let images = sources.documents.iter().filter(|it| name_of(it) == "Dockerfile").map(|it| folder_of(it));
        let Some(image) = images.filter(|it| !it.is_empty()).find(|it| path.starts_with(&format!("{it}/"))) else {
            return Vec::new();
        };
        let flags = self.code.link.quotations("--rm", |file| !sources.file(file).path.starts_with(image));
        // The image is the project's own if the code names its folder, and does not write out another's name.
        let names_it = |flag: &Node| sources.file(flag.file()).path.contains(name_of(image));
        flags.into_iter().filter(names_it).map(Caller::by_name).collect()
    }

    /// Command lines in the project that start this file as a program.
    fn launchers(&self, module: Node<'p>) -> Vec<Caller<'p>> {
        let (sources, path) = (self.code.sources, self.code.link.path(module));
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let is_telling = words::split(name_of(stem)).count() > 1 || !path.contains('/');
        let tail =
            if is_telling { name_of(stem) } else { &stem[folder_of(folder_of(stem)).len()..] }.trim_start_matches('/');
        let names_it = |word: &str| {
            word.rsplit_once('.')
                .is_some_and(|(stem, ending)| stem.ends_with(tail) && Language::of_extension(ending).is_some())
        };
        let phrase = format!("{tail}.");
        let files: Vec<_> = sources.mentioning(&phrase).filter(|&file| file != module.file()).collect();
        let launches = |call: Node<'p>| {
            words::STARTS_PROCESS.within(call.verb()) && self.code.listed_effect(call) == Some(Effect::Runs)
                || matches!(call.verb(), "fork" | "Worker" | "Bree")
        };
        let modules = files.into_iter().filter_map(|file| sources.module(file));
        let texts =
            modules.filter(|it| it.root().all(Kind::Call).any(launches)).flat_map(|it| it.root().all(Kind::Text));
        let texts = texts.filter(|text| text.name().len() < 200 && text.name().split_whitespace().any(names_it));
        // A worker is set going by each message that is posted to it.
        let posts = |text: Node<'p>| text.module().mentions("postMessage").filter_map(Node::called);
        texts.flat_map(|text| posts(text).chain([text])).map(Caller::by_name).collect()
    }

    /// The calls that start a graph of this module by the name that `langgraph.json` gives it.
    fn served_graph_runs(&self, module: Node<'p>) -> Vec<Caller<'p>> {
        let sources = self.code.sources;
        let mut callers = Vec::new();
        for path in sources.documents.iter().filter(|path| name_of(path) == "langgraph.json") {
            let manifest = sources.json(path).unwrap_or_default();
            let is_here = |target: &Value| {
                target
                    .as_str()
                    .or(target["path"].as_str())
                    .and_then(|it| it.split(':').next())
                    .and_then(|file| {
                        let number = |file: &str| sources.number(&join(folder_of(path), file));
                        number(file).or_else(|| number(&format!("{}.py", file.replace('.', "/"))))
                    })
                    .is_some_and(|file| file == module.file())
            };
            for (name, _) in manifest["graphs"].as_object().into_iter().flatten().filter(|(_, target)| is_here(target))
            {
                callers.push(Caller::User(module));
                let files: Vec<_> = sources
                    .mentioning(name)
                    .filter(|&file| sources.holds(file, "crons") || sources.holds(file, "runs"))
                    .collect();
                let calls =
                    files.into_iter().filter_map(|file| sources.module(file)).flat_map(|it| it.root().all(Kind::Call));
                let names_it = |call: &Node<'p>| {
                    call.arguments()
                        .take(2)
                        .chain(
                            call.all(Kind::Property)
                                .filter(|it| it.name().starts_with("assistant"))
                                .filter_map(Node::value),
                        )
                        .any(|it| self.code.link.texts(it, Env::TYPES).contains(&name.as_str()))
                };
                for call in calls.filter(|&call| matches!(chain(call).nth(1), Some("crons" | "runs"))).filter(names_it)
                {
                    callers.push(self.scheduling(call).map_or(Caller::by_name(call), Caller::Unprompted));
                }
            }
        }
        callers
    }
}
