//! From what a person asks for to the terms of a grant. What is left out never widens it.

use consent::{Capability, Dimension, Limit, Meter, Period, Rule, Scope, Time, glob};
use effects::World;
use gate::{Error, Result, time};

use crate::ensure;

/// Keeps tags, which often start a release, out of the default scope of branches.
const OTHER_REFS: &str = "refs/*";

/// All that flags, a file or a form give.
#[derive(Default)]
pub struct Terms {
    pub rules: Vec<Rule>,
    pub limits: Vec<Limit>,
    pub expires: Option<Time>,
    pub review: Option<String>,
    pub run_seconds: Option<u64>,
    /// Paths and variables, as they were written.
    pub expose: Vec<String>,
    pub unconfined: bool,
}

/// A scope as it was given, before defaults.
#[derive(Clone, Default)]
pub struct WantedScope {
    pub scope: Scope,
    pub own: bool,
    /// It is for every repository, so nothing defaults to this one's.
    pub everywhere: bool,
    /// What the person writes before the name of a setting, such as `--`. Errors name it that way.
    pub prefix: &'static str,
}

impl WantedScope {
    /// A flag that narrows none of the capabilities is an error, since its owner believes that it narrows something.
    pub fn rules(&self, capabilities: &[Capability], world: &dyn World) -> Result<Vec<Rule>> {
        let (listed, prefix) = (gate::text::list(capabilities, usize::MAX), self.prefix);
        for dimension in self.scope.keys() {
            let is_used = capabilities.iter().any(|capability| capability.dimensions().contains(dimension));
            ensure!(is_used, "{prefix}{} does not narrow {listed}", dimension.name());
        }
        ensure!(
            !self.own || capabilities.iter().copied().any(Capability::has_creator),
            "{prefix}own does not narrow {listed}"
        );
        capabilities.iter().map(|&capability| self.rule(capability, world)).collect()
    }

    fn rule(&self, capability: Capability, world: &dyn World) -> Result<Rule> {
        let mut rule =
            Rule { capability, scope: Scope::new(), except: Scope::new(), own: self.own && capability.has_creator() };
        let prefix = self.prefix;
        let repository = world.workspace().and_then(|workspace| world.repository(workspace));
        for &dimension in capability.dimensions() {
            let tidy =
                |given: &Vec<String>| given.iter().map(|text| dimension.pattern(text)).collect::<Result<Vec<_>, _>>();
            let given = self.scope.get(&dimension).map(tidy).transpose().map_err(Error::invalid)?;
            let patterns = match (given, dimension) {
                (Some(given), Dimension::Path) => {
                    given.iter().map(|pattern| gate::path_pattern(pattern, world.cwd())).collect()
                }
                (Some(given), Dimension::Host) if capability == Capability::NetConnect => {
                    ensure!(
                        given.iter().all(|host| host.contains(':') || host == "*"),
                        "net.connect needs a port, as in {prefix}host db.example.com:5432"
                    );
                    given
                }
                (Some(given), _) if capability == Capability::SystemChange => {
                    let parts = Capability::SYSTEM_PARTS;
                    ensure!(
                        given.iter().all(|name| parts.iter().any(|part| glob::matches(name, part))),
                        "the {prefix}name of {capability} is one of {}",
                        parts.join(", ")
                    );
                    given
                }
                (Some(given), _) => given,
                (None, _) if capability == Capability::SystemChange => continue,
                (None, Dimension::Repo) if self.everywhere => {
                    let needs = format!("{capability} needs {prefix}repo, since it is to hold everywhere");
                    return Err(Error::invalid(needs).hint("give a glob, such as 'acme/*'"));
                }
                (None, Dimension::Repo) => {
                    let repo = repository.as_ref().and_then(effects::Repository::repo);
                    vec![glob::escape(&repo.ok_or_else(|| {
                        Error::invalid(format!(
                            "{capability} needs {prefix}repo, because this folder has no git remote"
                        ))
                    })?)]
                }
                (None, Dimension::Branch) => {
                    let known = repository.as_ref().and_then(|repository| repository.default_branch.clone());
                    let mut defaults: Vec<_> = known.iter().map(|branch| glob::escape(branch)).collect();
                    if known.is_none() || self.scope.contains_key(&Dimension::Repo) {
                        defaults.extend(
                            ["main", "master"]
                                .map(String::from)
                                .into_iter()
                                .filter(|usual| Some(usual) != known.as_ref()),
                        );
                    }
                    if self.everywhere {
                        let others = ["trunk", "develop"].map(String::from);
                        defaults.extend(others.into_iter().filter(|usual| Some(usual) != known.as_ref()));
                    }
                    defaults.extend(Rule::RELEASE_BRANCHES.map(String::from));
                    defaults.push(OTHER_REFS.into());
                    rule.except.insert(dimension, defaults);
                    vec!["*".into()]
                }
                (None, _) if !must_be_given(capability, dimension) => vec!["*".into()],
                (None, _)
                    if capability == Capability::SecretRead
                        && capability.dimensions().iter().any(|other| self.scope.contains_key(other)) =>
                {
                    continue;
                }
                (None, _) => {
                    let names = capability.dimensions().iter().filter(|&&part| must_be_given(capability, part));
                    let names: Vec<_> = names.map(|part| format!("{prefix}{}", part.name())).collect();
                    let needs = format!("{capability} needs {}, which has no safe default", names.join(" or "));
                    return Err(Error::invalid(needs).hint("give a glob, or '*' for any"));
                }
            };
            rule.scope.insert(dimension, patterns);
        }
        Ok(rule)
    }
}

pub fn must_be_given(capability: Capability, dimension: Dimension) -> bool {
    match dimension {
        Dimension::Repo | Dimension::Branch | Dimension::Author => false,
        Dimension::Base => capability == Capability::PullMerge,
        Dimension::Name if capability == Capability::SystemChange => false,
        Dimension::Host | Dimension::Path | Dimension::Name | Dimension::Tool => true,
    }
}

pub fn capability(name: &str) -> Result<Capability, String> {
    match Capability::from_name(&name.to_lowercase()) {
        Some(known) if known.is_grantable() => Ok(known),
        Some(known) => Err(format!("no grant can hold {known}; each such action is judged as it comes")),
        None => {
            let is_near =
                |known: &Capability| name.split('.').any(|part| !part.is_empty() && known.name().contains(part));
            let near: Vec<_> = Capability::grantable().filter(is_near).map(|known| known.name()).collect();
            Err(match near.is_empty() {
                true => format!(
                    "there is no such capability; there are {}",
                    gate::text::list(Capability::grantable(), usize::MAX)
                ),
                false => format!("there is no such capability; did you mean {}?", near.join(" or ")),
            })
        }
    }
}

fn per(text: &str) -> Result<(&str, Period), String> {
    match text.split_once('/') {
        None => Ok((text, Period::Grant)),
        Some((amount, "run")) => Ok((amount, Period::Run)),
        Some((amount, "day")) => Ok((amount, Period::Day)),
        Some((amount, "week")) => Ok((amount, Period::Week)),
        Some((amount, "month")) => Ok((amount, Period::Month)),
        Some(_) => Err("a limit is per /run, /day, /week or /month".into()),
    }
}

/// Such as `pull.merge=10/day`.
pub fn count_limit(text: &str) -> Result<Limit, String> {
    let form = "write a limit like pull.merge=10 or pull.merge=10/day";
    let (name, rest) = text.split_once('=').ok_or(form)?;
    let (count, per) = per(rest)?;
    Ok(Limit { meter: Meter::Count(capability(name)?), max: count.parse::<u32>().map_err(|_| form)?.into(), per })
}

/// Such as `40` or `2.50/run`.
pub fn spend_limit(text: &str) -> Result<Limit, String> {
    let (amount, per) = per(text)?;
    let dollars = amount.trim_start_matches('$').parse::<f64>().ok().filter(|dollars| (0.0..=1e9).contains(dollars));
    Ok(Limit {
        meter: Meter::Spend,
        max: (dollars.ok_or("write US dollars, like 40 or 2.50/run")? * 1e6).round() as u64,
        per,
    })
}

/// When a grant ends: at `given`, else after `life`.
pub fn expiry(given: Option<Time>, life: Time) -> Result<Time> {
    let end = given.unwrap_or(time::now() + life);
    ensure!(end > time::now(), "{} has already passed", time::moment(end));
    Ok(end)
}
