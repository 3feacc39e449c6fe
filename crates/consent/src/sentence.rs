//! A grant in plain words, for the owner who signs it and the agent that is given it.

use std::fmt;

use crate::{Capability, Dimension, Grant, Limit, Meter, Rule};

/// Such as `push to agent/* in acme/widgets`.
impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.capability.phrase())?;
        // The repository reads best last.
        let (repo, rest): (Vec<_>, Vec<_>) =
            self.scope.iter().partition(|(dimension, _)| **dimension == Dimension::Repo);
        for (&dimension, patterns) in rest.into_iter().chain(repo) {
            let (link, anything) = match dimension {
                Dimension::Repo => ("in", "in any repository"),
                Dimension::Branch if self.capability == Capability::GitPush => ("to", "to any branch"),
                Dimension::Branch => ("named", "of any name"),
                Dimension::Base if self.capability == Capability::PullMerge => ("into", "into any branch"),
                Dimension::Base => ("against", ""),
                Dimension::Author => ("by", ""),
                Dimension::Host => ("at", "at any host"),
                Dimension::Path => ("under", "at any path"),
                Dimension::Name if self.capability == Capability::SystemChange => ("but only as to", ""),
                Dimension::Name | Dimension::Tool => ("named", "of any name"),
            };
            if !patterns.iter().any(|pattern| pattern == "*") {
                write!(out, " {link} {}", patterns.join(" or "))?;
            } else if !anything.is_empty() {
                write!(out, " {anything}")?;
            }
            if let Some(excepted) = self.except.get(&dimension) {
                // That one pattern only spells out that a tag is no branch.
                let mut named: Vec<_> =
                    excepted.iter().map(String::as_str).filter(|pattern| *pattern != "refs/*").collect();
                if Self::RELEASE_BRANCHES.iter().all(|usual| named.contains(usual)) {
                    named.retain(|pattern| !Self::RELEASE_BRANCHES.contains(pattern));
                    named.push("a release branch");
                }
                write!(out, " but {}", named.join(" or "))?;
            }
        }
        if self.own {
            out.write_str(", if this job created them")?;
        }
        Ok(())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at most {} {}", self.meter.show(self.max), self.per.phrase())
    }
}

impl Grant {
    /// Each thing that it allows, with its limits.
    pub fn clauses(&self) -> Vec<String> {
        let limits = |applies: &dyn Fn(Meter) -> bool| -> Vec<String> {
            self.limits.iter().filter(|limit| applies(limit.meter)).map(ToString::to_string).collect()
        };
        let mut clauses = Vec::new();
        for rule in &self.rules {
            let has_own_rule = |capability| self.rules.iter().any(|other| other.capability == capability);
            let counted = limits(&|meter| match meter {
                Meter::Count(counted) => {
                    counted == rule.capability || (rule.speaks_of(counted) && !has_own_rule(counted))
                }
                Meter::Amount(_) => true,
                Meter::Spend => false,
            });
            clauses.push(if counted.is_empty() {
                rule.to_string()
            } else {
                format!("{rule} ({})", counted.join(", "))
            });
        }
        clauses.extend(limits(&|meter| meter == Meter::Spend).iter().map(|limit| format!("spend {limit} on models")));
        clauses.extend(self.run_seconds.map(|seconds| format!("run for {} minutes at a time", seconds.div_ceil(60))));
        clauses.extend(self.expose.iter().map(|exposed| format!("see and use {exposed} unwatched")));
        clauses.extend(self.unconfined.then(|| "do so in a run that has no confinement".to_owned()));
        clauses
    }

    /// What is and is not allowed. The caller, who has the clock, words the expiry.
    pub fn sentence(&self, until: &str) -> String {
        let mut sentence = format!("Until {until}, the job \"{}\"", self.job);
        if let Some(repository) = &self.repository {
            let link = if repository.starts_with('/') || self.is_everywhere() { "in" } else { "through" };
            sentence += &format!(", working {link} {},", repository.strip_suffix("/.git").unwrap_or(repository));
        }
        sentence += &format!(" may {}", self.clauses().join("; "));
        if let Some(command) = &self.command {
            sentence += &format!("; only when it runs {command:?}");
        }
        if self.run.is_some() {
            sentence += "; in this one run only";
        }
        if let Some(reviewer) = &self.review {
            sentence += &format!("; each time only if `{reviewer}` agrees");
        }
        sentence + ". This grant allows nothing else."
    }
}
