//! HTTP routes. The address says whether a person, a scheduler or another service calls one.

use std::rc::Rc;

use program::{Kind, Node};

use super::{Caller, Roots, Start};
use crate::agents::syntax::{around, guards, names, routine, says};
use crate::link::Env;
use crate::model::Confidence;
use crate::sources::name_of;
use crate::words;

const ROUTE_FOLDERS: [&str; 4] = ["app/", "routes/", "pages/", "server/"];

/// Who calls an address, whichever route serves it.
pub(super) struct Address<'p> {
    is_scheduled: bool,
    /// Each text that spells it, with the call that posts to it.
    requests: Vec<(Node<'p>, Node<'p>)>,
}

impl<'p> Roots<'_, 'p> {
    /// A route that is registered by a call or a decorator.
    pub(super) fn route(&self, call: Node<'p>, handler: Node<'p>, confidence: Confidence) -> Vec<Caller<'p>> {
        let stated = call
            .argument(0)
            .filter(|_| call.is(Kind::Call))
            .map(|it| it.field("url").or(it.field("path")).unwrap_or(it));
        let own = stated.map(|it| {
            if it.is(Kind::Template) {
                it.all(Kind::Text).map(Node::name).collect()
            } else {
                self.code.link.texts(it, Env::VALUES).concat()
            }
        });
        let class = handler.enclosing(Kind::Class).into_iter().flat_map(|class| class.children_of(Kind::Decorator));
        let router = call.receiver().map(|it| self.code.definition(it)).filter(|it| it.is(Kind::Call));
        let prefix: String = class.chain(router).flat_map(|it| it.all(Kind::Text)).take(1).map(Node::name).collect();
        let address = format!("{}/{}", prefix.trim_end_matches('/'), own.unwrap_or_default().trim_start_matches('/'));
        // A router is often mounted under the name of its file.
        let file = name_of(self.code.link.path(call));
        let stem = file.split('.').next();
        let address = if address == "/" { format!("/{}", stem.unwrap_or("")) } else { address };
        let mount = stem.filter(|stem| (words::WEBHOOK_ROUTE | words::CHAT | words::SCHEDULED_ROUTE).within(stem));
        self.behind_route(call, &address, mount.unwrap_or(""), handler, confidence)
    }

    /// A route whose address is its file's path, or none if the file lies elsewhere.
    pub(super) fn file_route(&self, export: Node<'p>, defined: Node<'p>, handler: Node<'p>) -> Option<Vec<Caller<'p>>> {
        let path = self.code.link.path(export);
        let is_method = export.name().chars().all(|it| it.is_ascii_uppercase());
        if export.name() == "handler"
            && let Some(start) = self.lambda(defined, handler)
        {
            return Some(start.unprompted());
        }
        let below = |folder: &str| {
            path.match_indices(folder).map(|(at, _)| at).filter(|&at| at == 0 || path[..at].ends_with('/')).last()
        };
        let api = below("api/").or(below("functions/"));
        if !is_method && api.is_none() && below("routes/").is_none() {
            return None;
        }
        let start =
            ROUTE_FOLDERS.iter().filter_map(|folder| Some(below(folder)? + folder.len())).max().or(api).unwrap_or(0);
        let stem = path[start..].rsplit_once('.').map_or("", |(stem, _)| stem);
        let is_segment =
            |part: &&str| !part.starts_with('(') && !matches!(*part, "route" | "index" | "+server" | "post" | "get");
        let address: String = stem.split(['/', '.']).filter(is_segment).flat_map(|part| ["/", part]).collect();
        Some(self.behind_route(defined.under(Kind::Assign).unwrap_or(defined), &address, "", handler, Confidence::High))
    }

    /// A route in a server that compares addresses itself, if a machine calls it.
    pub(super) fn route_named_around(&self, site: Node<'p>) -> Option<Start<'p>> {
        let (branch, address) = around(site).find_map(|it| {
            let (subject, test) = match it.kind() {
                Kind::Case => (it.parent()?.test()?, it.labels().next()?),
                Kind::If if it.then()?.contains(site) => (it.test()?, it.test()?),
                _ => return None,
            };
            let address = test.all(Kind::Text).map(Node::name).find(|text| text.starts_with('/'))?;
            subject.walk().any(|it| matches!(it.name(), "url" | "path" | "pathname")).then_some((it, address))
        })?;
        match self.behind_route(branch, address, "", branch, Confidence::Medium).pop()? {
            Caller::Unprompted(start) => Some(start),
            _ => None,
        }
    }

    /// An AWS Lambda handler, whose event type says what starts it.
    fn lambda(&self, defined: Node<'p>, handler: Node<'p>) -> Option<Start<'p>> {
        let stated = handler
            .params()
            .take(1)
            .chain(defined.under(Kind::Assign).into_iter().flat_map(|it| it.children_of(Kind::Type)));
        let source = stated.flat_map(Node::walk).map(Node::name).find(|name| {
            ["Scheduled", "SQS", "SNS", "S3", "EventBridge", "SES"].iter().any(|it| name.starts_with(it))
        })?;
        Some(Start::new(defined, format!("takes each `{source}`"), Confidence::High))
    }

    fn behind_route(
        &self,
        at: Node<'p>,
        address: &str,
        mount: &str,
        handler: Node<'p>,
        confidence: Confidence,
    ) -> Vec<Caller<'p>> {
        let has = |list: words::Words| list.within(address) || list.within(mount);
        let start = |note: &str| Start::new(at, format!("{note} at `{address}`"), confidence);
        let last = address.rsplit('/').find(|part| !part.starts_with([':', '[', '{', '<', '$']));
        let is_signed_in = names(handler, words::SIGNED_IN) || names(at, words::SIGNED_IN);
        let known = self.address(address);
        let requests: Vec<_> = known.requests.iter().filter(|(text, _)| !at.contains(*text)).map(|it| it.1).collect();
        let relayed = || {
            requests
                .iter()
                .map(|&request| {
                    self.scheduling(request)
                        .map_or(Caller::Site { at: request, relay: Some(at), certain: false }, |it| {
                            Caller::Unprompted(Start { at, ..it })
                        })
                })
                .collect::<Vec<_>>()
        };
        match () {
            () if known.is_scheduled
                || says(handler, words::CRON_SECRET)
                || at.walk().any(|it| words::CRON_SECRET.within(it.name())) =>
            {
                start("is called on a schedule").unprompted()
            }
            () if (has(words::CHAT) || says(handler, words::CHAT_REQUEST))
                && !has(words::OUTSIDER | words::SCHEDULED_ROUTE) =>
            {
                [vec![Caller::User(at)], relayed()].concat()
            }
            () if is_signed_in || last.is_some_and(|last| words::MANAGES.is(last)) => {
                [vec![Caller::User(at)], relayed()].concat()
            }
            () if has(words::WEBHOOK_ROUTE) => start("takes a webhook").or_user(),
            () if has(words::SCHEDULED_ROUTE) && !address.contains([':', '[', '{', '<']) => {
                start("is called on a schedule").unprompted()
            }
            () if words::QUEUE_ROUTE.within(address)
                || says(at, words::VERIFIES_SIGNATURE)
                || says(handler, words::VERIFIES_SIGNATURE) =>
            {
                match requests.is_empty() {
                    true => start("takes signed requests from another service").or_user(),
                    false => relayed(),
                }
            }
            () => [vec![Caller::User(at)], relayed()].concat(),
        }
    }

    fn address(&self, address: &str) -> Rc<Address<'p>> {
        if let Some(known) = self.addresses.borrow().get(address) {
            return Rc::clone(known);
        }
        let known =
            Rc::new(Address { is_scheduled: self.is_scheduled_address(address), requests: self.requests_to(address) });
        self.addresses.borrow_mut().insert(address.into(), Rc::clone(&known));
        known
    }

    fn is_scheduled_address(&self, address: &str) -> bool {
        let sources = self.code.sources;
        let manifests = sources.documents.iter().filter(|path| name_of(path).eq_ignore_ascii_case("vercel.json"));
        manifests.filter_map(|path| sources.json(path)).any(|manifest| {
            let paths = manifest["crons"].as_array().into_iter().flatten().filter_map(|job| job["path"].as_str());
            paths.map(|path| path.split('?').next().unwrap_or(path).trim_end_matches('/')).any(|path| path == address)
        })
    }

    /// The calls with which the application's own server code posts to an address.
    fn requests_to(&self, address: &str) -> Vec<(Node<'p>, Node<'p>)> {
        let sources = self.code.sources;
        let is_view = |&file: &u32| sources.file(file).path.ends_with('x') || sources.holds(file, "use client");
        let files = sources.mentioning(address).filter(|file| address.len() > 4 && !is_view(file));
        let texts = files.filter_map(|file| sources.module(file)).flat_map(|module| module.root().all(Kind::Text));
        let texts = texts.filter(|text| text.name().split('?').next().is_some_and(|it| it.ends_with(address)));
        let calls = texts.flat_map(|text| {
            let uses =
                self.code.link.uses(text.under(Kind::Template).unwrap_or(text), crate::link::Keys::NONE).to_vec();
            uses.into_iter().filter(|it| it.handed_to.is_none()).map(move |it| (text, it.call))
        });
        let posts = |(_, call): &(_, Node<'p>)| {
            call.verb() == "post"
                || self.scheduling(*call).is_some()
                || says(*call, words::PRODUCES)
                || call.all(Kind::Text).any(|it| it.name() == "POST")
        };
        calls
            .filter(|&(_, call)| {
                call.is(Kind::Call) && self.trigger_of(call).is_none() && !self.code.is_in_browser(call)
            })
            .filter(posts)
            .collect()
    }

    /// Whether a webhook's handler reaches `site` only for the user's own message, mention or label.
    pub(super) fn answers_the_user(&self, site: Node<'p>, sees_payload: bool) -> bool {
        let is_addressed = |test: Node<'p>| {
            self.code
                .origins(test)
                .into_iter()
                .any(|it| says(it, words::ADDRESSES_AGENT) || it.all(Kind::Text).any(|it| it.name().starts_with('@')))
        };
        let also_opened = || {
            routine(site).all(Kind::Text).any(|it| {
                it.name().ends_with("opened") && it.enclosing(Kind::If).is_none_or(|branch| branch.contains(site))
            })
        };
        let carries_chat = site.arguments().flat_map(|it| self.code.origins(it)).any(|it| {
            it.walk().any(|it| matches!(it.kind(), Kind::Member | Kind::Pick) && words::CHAT_PAYLOAD.is(it.name()))
        });
        sees_payload && carries_chat && !says(routine(site), words::OUTSIDER)
            || guards(site).into_iter().any(is_addressed) && !also_opened()
    }
}
