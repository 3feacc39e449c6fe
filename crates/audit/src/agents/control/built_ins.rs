//! What the languages' own functions and methods give in a trial.

use std::rc::Rc;

use program::{Kind, Modifier};

use super::conditions::flags;
use super::site::Site;
use super::state::{Path, Val, Voice};
use super::trial::{Results, Trial};
use crate::agents::flow::Part;
use crate::agents::shipped::Constant;
use crate::link::Env;
use crate::words;

impl<'p> Trial<'_, 'p> {
    /// The languages' own functions and methods, where they bear on the call or the answer.
    pub(super) fn built_in(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let (call, verb, first, env) = (site.call, site.call.verb(), site.first(), site.env);
        let just = |value: Val<'p>| Some(vec![(path.clone(), value)]);
        let is_followed =
            |it: &Val| it.facets().any() || it.holds_an_answer() || matches!(it, Val::Const(..) | Val::Record(_));
        let Some(receiver) = call
            .receiver()
            .filter(|it| !matches!(it.name(), "Promise" | "asyncio" | "Object" | "Array" | "JSON" | "json" | "re"))
        else {
            return match verb {
                "getattr" => match (&first, call.argument(1).filter(|it| it.is(Kind::Text))) {
                    (whole, Some(key)) if is_followed(whole) => {
                        let value = self.field(whole, call, key.name(), env);
                        just(
                            site.arguments.get(2).filter(|_| value == Val::Undeclared).map_or(value, |it| it.1.clone()),
                        )
                    }
                    _ => None,
                },
                "bool" | "Boolean" => Some(flags(self.truth(&first, call, path.clone()))),
                "len" if matches!(first, Val::Record(_)) => just(self.field(&first, call, "length", env)),
                "any" | "all" if call.receiver().is_none() => {
                    self.element(&first).map_or(just(Val::flag(verb == "all")), just)
                }
                "search" | "match" | "fullmatch" if site.arguments.iter().any(|it| is_matched(&it.1)) => {
                    Some(flags(self.judged(call, path.clone())))
                }
                // Clack's test for Ctrl-C, which a no is not.
                "isCancel" if first.holds_an_answer() => just(Val::flag(false)),
                "isinstance" if matches!(first, Val::Part(Part::Call | Part::Reply)) => None,
                "race" | "any" => self.element(&first).and_then(|_| answer_in(&first)).and_then(just),
                "set" | "list" | "dict" | "Set" | "Map" if site.arguments.is_empty() => {
                    just(Val::Record(Rc::default()))
                }
                _ if (words::PASSES_ON | words::KEEPS_ARGUMENTS | words::PARSES).is(verb)
                    && is_followed(&first)
                    && !matches!(verb, "run" | "stringify" | "dumps")
                    && self.code.link.callees(call).is_empty() =>
                {
                    let is_parsed = words::PARSES.is(verb) && matches!(first, Val::Part(Part::Reply | Part::Text));
                    just(if is_parsed { Val::Part(Part::Data) } else { first })
                }
                _ => None,
            };
        };
        let on = &site.on;
        match verb {
            _ if (words::TIDIES_TEXT | words::KEEPS_RECEIVER).is(verb) && verb != "filter" && is_followed(on) => {
                just(on.clone())
            }
            // `questionary.confirm(…).ask()`
            "ask" | "ask_async" | "unsafe_ask" | "execute" if matches!(on, Val::Answer(_)) => just(on.clone()),
            "catch" | "finally" | "result" | "at" | "pop" | "shift" if is_followed(on) => {
                just(if verb == "catch" || verb == "finally" { on.clone() } else { self.element(on)? })
            }
            "includes" | "has" if is_followed(&first) || is_followed(on) => {
                Some(flags(self.contains(on, receiver, &first, call, path.clone(), env)))
            }
            _ if words::MATCHES_TEXT.is(verb) && matches!(on, Val::Answer(_)) => {
                Some(flags(self.contains(on, receiver, &first, call, path.clone(), env)))
            }
            _ if words::MATCHES_TEXT.is(verb)
                && (is_matched(on) || is_matched(&first))
                && self.code.link.callees(call).is_empty() =>
            {
                Some(flags(self.judged(call, path.clone())))
            }
            "test" | "match" if matches!(first, Val::Answer(_)) => just(Val::Answer(Voice::Picked)),
            "get" if call.argument(0).is_some_and(|it| it.is(Kind::Text)) && is_followed(on) => {
                let value = self.field(on, call, call.argument(0)?.name(), env);
                let is_missing = matches!(value, Val::Undeclared | Val::Const(Constant::Nothing, None));
                just(site.arguments.get(1).filter(|_| is_missing).map_or(value, |it| it.1.clone()))
            }
            "get" if first.facets().any() && self.code.link.callees(call).is_empty() => {
                let (path, value) = self.look_up(call, &[on.clone(), first], path.clone(), env);
                Some(vec![(
                    path,
                    site.arguments.get(1).filter(|_| value == Val::Undeclared).map_or(value, |it| it.1.clone()),
                )])
            }
            _ if words::ADDS.is(verb) && matches!(on, Val::Record(_)) => {
                let mut path = path.clone();
                self.add_to(receiver, "", site.arguments.last()?.1.clone(), &mut path);
                Some(vec![(path, Val::Unknown)])
            }
            _ if words::ITERATES.is(verb) || verb == "then" => self.iterate(site, path),
            _ => None,
        }
    }

    fn iterate(&mut self, site: &Site<'p>, path: &Path<'p>) -> Option<Results<'p>> {
        let (callback, env) = match site.first() {
            Val::Closure(callback, env) => (callback, env),
            Val::Unread(name, env) => {
                (*self.code.link.functions_in(&self.code.link.values(name, Env::TYPES)).first()?, env)
            }
            _ => return None,
        };
        self.outcome.met.push(site.call);
        let verb = site.call.verb();
        let looks_at_the_call = || {
            callback
                .all(Kind::Name)
                .any(|it| it.variable().and_then(|it| path.get(it)).is_some_and(|it| it.facets().any()))
        };
        let is_followed = site.on.facets().any()
            || site.on.holds_an_answer()
            || matches!(&site.on, Val::Record(items) if items.is_empty());
        if !(is_followed || self.leads_on(callback) || matches!(verb, "some" | "every") && looks_at_the_call())
            || !self.may_enter(callback) && !self.leads_on(callback)
        {
            return None;
        }
        let nothing = || match verb {
            "some" | "every" => Val::flag(verb == "every"),
            "find" => Val::Const(Constant::Nothing, None),
            _ => Val::Record(Rc::default()),
        };
        let element = if verb == "then" { Some(site.on.clone()) } else { self.element(&site.on) };
        let Some(element) = element else { return Some(vec![(path.clone(), nothing())]) };
        let mut results = Results::new();
        for (path, value) in self.run(callback, &[("", element.clone())], path.clone(), env) {
            // A promise is true whatever it will hold.
            let is_unawaited = callback.has(Modifier::Async) && matches!(verb, "filter" | "find" | "some" | "every");
            if is_unawaited && path.history.asked.is_some() {
                self.outcome.unawaited = Some(site.call);
            }
            let value = if is_unawaited { Val::flag(true) } else { value };
            match verb {
                "filter" | "find" => {
                    let kept = |holds| if holds { element.clone() } else { nothing() };
                    results.extend(
                        self.truth(&value, callback, path).into_iter().map(|(path, holds)| (path, kept(holds))),
                    );
                }
                "map" | "flatMap" => results.push((path, Val::Record([("", value)].into()))),
                _ => results.push((path, value)),
            }
        }
        Some(results)
    }
}

fn is_matched(subject: &Val) -> bool {
    matches!(subject, Val::Part(Part::Name | Part::Data))
}

fn answer_in<'p>(list: &Val<'p>) -> Option<Val<'p>> {
    let Val::Record(items) = list else { return None };
    items.iter().map(|it| &it.1).find(|it| it.holds_an_answer()).cloned()
}
