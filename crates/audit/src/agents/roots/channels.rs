//! Joins the consumers of queues, topics and events to the code that sends to them, by name.

use program::{Kind, Node};

use super::triggers::{described, is_users_own};
use super::{Caller, Roots, Start};
use crate::agents::syntax::{around, chain, routine};
use crate::link::{Env, External, Keys, Role, Value};
use crate::model::Confidence;
use crate::words;

/// How far inside options and definitions a channel's name may lie.
const MAX_NAME_DEPTH: u8 = 4;

impl<'p> Roots<'_, 'p> {
    pub(super) fn consumer(
        &self,
        call: Node<'p>,
        handler: Node<'p>,
        producers: &[Node<'p>],
        confidence: Confidence,
    ) -> Vec<Caller<'p>> {
        let senders = self.senders(call, handler, producers);
        let names = self.channel_names(call, handler);
        match () {
            () if !senders.is_empty() => senders,
            () if names.iter().any(|name| is_users_own(name) && words::split(name).count() > 1) => {
                vec![Caller::User(call)]
            }
            () => Start::new(call, described("takes work from a queue", &names), confidence).unprompted(),
        }
    }

    /// What sends to a consumer. A send for later, or for every so often, starts a run of its own.
    pub(super) fn senders(&self, consumer: Node<'p>, handler: Node<'p>, known: &[Node<'p>]) -> Vec<Caller<'p>> {
        let (mut callers, mut sends) = (Vec::new(), known.to_vec());
        for name in self
            .channel_names(consumer, handler)
            .into_iter()
            .filter(|name| !(self.is_listener(consumer) && (words::STREAM_EVENT | words::USER_EVENT).is(name)))
        {
            for text in self.texts_naming(name, name == handler.name(), consumer) {
                callers.extend(scheduled_job(text).map(Caller::Unprompted));
                self.sends_with(text, Keys::NONE, &mut sends);
            }
        }
        if let Some(queue) = consumer.receiver().filter(|_| consumer.is(Kind::Call) && consumer.verb() == "process") {
            self.code
                .externals(queue)
                .iter()
                .filter_map(|it| it.call)
                .for_each(|(made, _)| self.sends_with(made, Keys::INSIDE, &mut sends));
        }
        // A bus may tell its events apart by class.
        let event = consumer
            .argument(0)
            .filter(|it| consumer.is(Kind::Call) && it.is(Kind::Name) && words::ends_with(it.name(), "event"));
        for made in
            event.map(|it| self.code.link.mentions(it.name())).unwrap_or_default().iter().filter_map(|it| it.called())
        {
            self.sends_with(made, Keys::NONE, &mut sends);
        }
        sends.extend(self.sends_by_binding(consumer));
        sends.retain(|&send| {
            send != consumer && send.under(Kind::Decorator).is_none() && !self.are_other_emitters(consumer, send)
        });
        sends.sort_unstable();
        sends.dedup();
        let package = |node: Node| self.code.sources.package_of(node.file());
        if sends.iter().any(|&send| package(send) == package(consumer))
            && consumer.verb().to_ascii_lowercase().starts_with("on")
        {
            sends.retain(|&send| package(send) == package(consumer));
        }
        callers.extend(sends.into_iter().map(|send| self.sender(send, consumer)));
        callers
    }

    fn sender(&self, send: Node<'p>, consumer: Node<'p>) -> Caller<'p> {
        match self.scheduling(send) {
            Some(start) => Caller::Unprompted(start),
            None if is_for_later(send) => {
                Caller::Unprompted(Start::new(consumer, "runs work that was put off until later", Confidence::Medium))
            }
            None => Caller::Site { at: send, relay: Some(consumer), certain: true },
        }
    }

    /// What starts an entry of a table of jobs: the schedule that it stands under, or whatever sends its name.
    pub(super) fn listed_job(&self, entry: Node<'p>) -> Vec<Caller<'p>> {
        let is_cron = |key: Node| key.name().split(' ').count() >= 5 && key.name().contains('*');
        if entry.enclosing(Kind::Property).is_some_and(is_cron) {
            return Start::new(entry, format!("runs `{}` on a schedule", entry.name()), Confidence::High).unprompted();
        }
        let mut texts = self.code.link.quotations(entry.name(), |_| words::split(entry.name()).count() > 1);
        // A second table may say which events start which jobs.
        let lists = texts.iter().filter_map(|it| it.under(Kind::List)?.under(Kind::Property));
        let events: Vec<_> = lists
            .filter_map(|it| if words::A_JOB.is(it.name()) { it.enclosing(Kind::Property) } else { Some(it) })
            .collect();
        texts.extend(
            events
                .into_iter()
                .flat_map(|event| self.code.link.quotations(event.name(), |_| event.name().contains(['.', '/', ':']))),
        );
        let mut sends = Vec::new();
        texts.into_iter().for_each(|text| self.sends_with(text, Keys::NONE, &mut sends));
        sends.into_iter().map(|send| self.sender(send, entry)).collect()
    }

    /// A task that is named after its function may be written with its module's path in front.
    fn texts_naming(&self, name: &'p str, is_function: bool, consumer: Node<'p>) -> Vec<Node<'p>> {
        let sources = self.code.sources;
        // Applications that share only a queue's name are not joined.
        let is_near = |file| sources.are_near(file, consumer.file());
        if !is_function {
            return self.code.link.quotations(name, is_near);
        }
        let modules = sources.mentioning(name).filter(|&file| is_near(file)).filter_map(|file| sources.module(file));
        let texts = modules.flat_map(|it| it.root().all(Kind::Text));
        texts.filter(|text| text.name().rsplit(['.', ':']).next() == Some(name)).collect()
    }

    /// The scheduled jobs that `site` is reached for, where a handler tells its jobs apart by name.
    pub(super) fn jobs_named_around(&self, site: Node<'p>) -> Vec<Start<'p>> {
        let sources = self.code.sources;
        let sets_a_schedule = |file| {
            ["schedule", "cron"].iter().any(|key| {
                sources.uses(file, key, |_, after| after.trim_start_matches(['"', '\'']).starts_with([':', '=']))
            })
        };
        let texts =
            self.job_names_around(site).into_iter().flat_map(|name| self.code.link.quotations(name, sets_a_schedule));
        texts.filter_map(scheduled_job).collect()
    }

    /// Whether `send` names a job other than those that `site` is reached for.
    pub(super) fn is_for_another_job(&self, send: Node<'p>, site: Node<'p>) -> bool {
        let wanted = self.job_names_around(site);
        let is_name = |it: &Node| it.is(Kind::Property) && words::JOB_NAME.is(it.name());
        let stated = || send.arguments().take(1).chain(send.walk_own().filter(is_name).filter_map(Node::value));
        let sent: Vec<_> =
            stated().filter(|_| !wanted.is_empty()).flat_map(|it| self.code.link.texts(it, Env::TYPES)).collect();
        let is_handled_here = |name: &&str| {
            site.module().mentions(name).any(|it| it.under(Kind::Case).or(it.under(Kind::Equals)).is_some())
        };
        !sent.iter().any(|name| wanted.contains(name)) && sent.iter().any(is_handled_here)
    }

    /// `"tidy"` for a site under `case "tidy":` or `if (job.name === "tidy")`.
    fn job_names_around(&self, site: Node<'p>) -> Vec<&'p str> {
        let is_job_name =
            |subject: Node| words::JOB_NAME.is(subject.name()) && !chain(subject).any(|it| words::OF_A_TOOL.within(it));
        let labels = around(site).find_map(|it| match it.kind() {
            Kind::Case if it.parent()?.test().is_some_and(is_job_name) => Some(it.labels().collect()),
            Kind::If if it.then()?.contains(site) => {
                let (subject, label) = it.test().filter(|test| test.is(Kind::Equals))?.sides()?;
                is_job_name(subject).then(|| vec![label])
            }
            _ => None,
        });
        labels.unwrap_or_default().into_iter().flat_map(|label| self.code.link.texts(label, Env::TYPES)).collect()
    }

    /// The sending calls that a channel's name, or a handle made from it, goes into.
    fn sends_with(&self, origin: Node<'p>, keys: Keys<'p>, sends: &mut Vec<Node<'p>>) {
        for found in self.code.link.uses(origin, keys).iter().filter(|it| it.call.is(Kind::Call)) {
            let call = found.handed_to.filter(|_| found.during).unwrap_or(found.call);
            let is_name = found.role != Role::Called
                && (found.keys.last_name().is_empty()
                    || (words::CHANNEL_OPTION | words::JOB_NAME).is(found.keys.last_name()));
            let is_handle = found.role == Role::Called && found.keys.is_inside();
            if (is_name || is_handle)
                && self.trigger_of(found.call).is_none_or(|_| found.call.verb() == "schedule")
                && is_send(found.call)
                && !(found.handed_to.is_none() && is_name && self.sends_any_job(call))
            {
                sends.push(call);
            } else if keys == Keys::NONE && is_name && words::ends_with(found.call.verb(), "queue") {
                let injected =
                    found.call.under(Kind::Decorator).and_then(|it| it.under(Kind::Param)?.target()?.variable());
                let handles =
                    injected.map_or(vec![found.call], |variable| self.code.link.references(variable).to_vec());
                handles.into_iter().for_each(|handle| self.sends_with(handle, Keys::INSIDE, sends));
            }
        }
    }

    /// `queue.send(NAMES[kind])`, where each caller says which kind.
    fn sends_any_job(&self, send: Node<'p>) -> bool {
        let key =
            send.argument(0).map(|it| self.code.definition(it)).filter(|it| it.is(Kind::Index)).and_then(Node::key);
        key.filter(|it| it.is(Kind::Name)).and_then(Node::variable).is_some_and(|it| it.under(Kind::Param).is_some())
    }

    /// Two classes of the project that each emit an event of the same name.
    fn are_other_emitters(&self, consumer: Node<'p>, send: Node<'p>) -> bool {
        let classes = |call: Node<'p>| -> Vec<Node<'p>> {
            let values = call.receiver().map(|it| self.code.link.values(it, Env::TYPES)).unwrap_or_default();
            values
                .iter()
                .filter_map(|it| if let Value::Instance(class, _) = it { Some(*class) } else { None })
                .filter(|it| it.is(Kind::Class))
                .collect()
        };
        let (listening, sending) = (classes(consumer), classes(send));
        let related =
            |a: Node<'p>, b: Node<'p>| self.code.link.lineage(a).contains(&b) || self.code.link.lineage(b).contains(&a);
        send.verb() == "emit"
            && !listening.is_empty()
            && !sending.is_empty()
            && !listening.iter().any(|&a| sending.iter().any(|&b| related(a, b)))
    }

    /// A Worker's `queue` handler takes what is sent to a queue binding, whose name is only in its configuration.
    fn sends_by_binding(&self, consumer: Node<'p>) -> Vec<Node<'p>> {
        if consumer.name() != "queue" {
            return Vec::new();
        }
        let mentions = ["send", "sendBatch"].map(|verb| self.code.link.mentions(verb));
        let calls = mentions.iter().flat_map(|it| it.iter()).filter_map(|it| it.called());
        calls
            .filter(|&call| chain(call).any(|name| name == "env") && chain(call).any(|name| name.contains("QUEUE")))
            .collect()
    }

    fn channel_names(&self, consumer: Node<'p>, handler: Node<'p>) -> Vec<&'p str> {
        let mut names = Vec::new();
        let is_decorator = consumer.under(Kind::Decorator).is_some();
        let arguments = consumer
            .arguments()
            .filter(|it| consumer.is(Kind::Call) && !it.is(Kind::Function) && !it.contains(handler));
        let inline =
            consumer.arguments().filter(|it| consumer.is(Kind::Call) && it.is(Kind::Object) && it.contains(handler));
        arguments
            .take(2)
            .chain(inline)
            .for_each(|it| self.names_in(&self.code.link.values(it, Env::VALUES), MAX_NAME_DEPTH, &mut names));
        // Kafka names its topics in an earlier call on the same consumer.
        if consumer.verb() == "run" {
            let subscriptions = routine(consumer)
                .all(Kind::Call)
                .filter(|call| call.verb() == "subscribe")
                .filter_map(|call| call.argument(0));
            subscriptions
                .for_each(|it| self.names_in(&self.code.link.values(it, Env::VALUES), MAX_NAME_DEPTH, &mut names));
        }
        if names.is_empty() && is_decorator && self.code.is_python(consumer) {
            names.push(handler.name());
        }
        names.retain(|name| name.len() > 2);
        names
    }

    fn names_in(&self, values: &[Value<'p>], depth: u8, names: &mut Vec<&'p str>) {
        let Some(depth) = depth.checked_sub(1) else { return };
        for &value in values {
            match value {
                Value::Literal(text, _) if text.is(Kind::Text) => names.push(text.name()),
                Value::Literal(list, _) if list.is(Kind::List) => self.names_in(
                    &self.code.link.items(&[value]).iter().map(|it| it.value).collect::<Vec<_>>(),
                    depth,
                    names,
                ),
                Value::Literal(object, env) => {
                    let named = object.children_of(Kind::Property).filter(|it| words::CHANNEL_OPTION.is(it.name()));
                    named.for_each(|it| self.names_in(&self.code.link.values(it, env), depth, names));
                }
                Value::External(External { call: Some((call, env)), .. }) => {
                    call.argument(0)
                        .into_iter()
                        .for_each(|it| self.names_in(&self.code.link.values(it, env), depth, names));
                }
                _ => {}
            }
        }
    }
}

fn is_send(call: Node) -> bool {
    let verb = call.verb();
    let is_any_collection = words::PUTS_ON_QUEUE.is(verb) && verb != "enqueue" || verb == "now";
    (words::PRODUCES.is(verb) && !is_any_collection)
        || (words::PRODUCES.starts(verb) && chain(call).take(2).any(|name| words::WORK.within(name)))
}

/// A wait of under a minute only spaces work out.
fn is_for_later(send: Node) -> bool {
    let options =
        send.arguments().filter(|it| matches!(it.kind(), Kind::Object | Kind::Keywords)).flat_map(Node::children);
    let is_long = |value: Node| {
        !value.is(Kind::Number) && !crate::agents::syntax::names(value, words::RETRIES) && value.verb() != "now"
    };
    options.filter(|it| words::DELAY_OPTION.is(it.name())).filter_map(Node::value).any(is_long)
}

/// The entry of a table of schedules that names a job with `text`.
fn scheduled_job(text: Node) -> Option<Start> {
    let table = text
        .under(Kind::Property)
        .filter(|it| it.name() != "id" || it.parent().is_some_and(|it| it.field("name").is_none()))?
        .parent()?;
    let at = table.under(Kind::Call).filter(|_| table.is(Kind::Keywords)).unwrap_or(table);
    table
        .field("schedule")
        .or(table.field("cron"))
        .map(|_| Start::new(at, format!("runs `{}` on a schedule", text.name()), Confidence::High))
}
