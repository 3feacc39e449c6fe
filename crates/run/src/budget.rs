//! A run's limits on money, time and holds.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use consent::{Meter, Standing, Time, dollars};
use gate::time;
use ledger::GrantId;

const DEFAULT_SPEND: u64 = 20_000_000;
const DEFAULT_SECONDS: Time = 12 * time::HOUR;
const MOST_HOLDS: usize = 20;
const HOLDS_WITHIN: Duration = Duration::from_secs(60);

/// A limit that has been reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Reached {
    pub(crate) what: String,
    /// What a person's yes would allow.
    pub(crate) more: String,
}

#[derive(Debug, Default)]
pub(crate) struct Budget {
    /// `--max-spend`.
    pub(crate) cap: Option<u64>,
    /// By API key, in millionths of a dollar.
    pub(crate) spent: u64,
    /// A person at the terminal has allowed spending up to here.
    pub(crate) allowed_up_to: u64,
    /// A grant set the limit when the run began. If it ends, the default must not take its place.
    pub(crate) was_funded: bool,
}

impl Budget {
    /// If there is no money left: the limit, and how much more a yes would allow.
    pub(crate) fn exhausted(&self, grants: &[Standing]) -> Option<(Reached, u64)> {
        let reached = |what: String, step: u64| {
            let step = step.clamp(10_000, DEFAULT_SPEND);
            (Reached { what, more: format!("Allow another {}?", dollars(step)) }, step)
        };
        let own_limit = |limit: u64| {
            let what = format!("it has spent {}, and its limit is {}", dollars(self.spent), dollars(limit));
            (self.spent >= limit).then(|| reached(what, limit))
        };
        if self.spent < self.allowed_up_to {
            return None;
        }
        let mut funded = grants.iter().filter(|standing| spend_limits(standing).next().is_some()).peekable();
        let from_grants = match funded.peek().copied() {
            None if self.was_funded => Some(reached("the grant that paid for it has ended".into(), DEFAULT_SPEND)),
            None => own_limit(DEFAULT_SPEND),
            Some(_) if funded.any(has_room) => None,
            Some(oldest) => spend_limits(oldest).find(|(limit, used)| *used >= limit.max).map(|(limit, _)| {
                reached(
                    format!(
                        "the grant {} allows {} {}, which is spent",
                        GrantId(oldest.id),
                        dollars(limit.max),
                        limit.per.phrase()
                    ),
                    limit.max,
                )
            }),
        };
        self.cap.and_then(own_limit).or(from_grants)
    }
}

/// The oldest grant with room, else the oldest that has a limit on money at all.
pub(crate) fn payer(grants: &[Standing]) -> Option<GrantId> {
    let funded = || grants.iter().filter(|standing| spend_limits(standing).next().is_some());
    funded().find(|standing| has_room(standing)).or(funded().next()).map(|standing| GrantId(standing.id))
}

fn spend_limits(standing: &Standing) -> impl Iterator<Item = (&consent::Limit, u64)> {
    standing.grant.limits.iter().zip(standing.used.iter().copied()).filter(|(limit, _)| limit.meter == Meter::Spend)
}

fn has_room(standing: &Standing) -> bool {
    spend_limits(standing).all(|(limit, used)| used < limit.max)
}

/// How long a run may take. `cap` is `--max-time`.
pub(crate) fn seconds(grants: &[Standing], cap: Option<Time>) -> Time {
    let granted = grants.iter().filter_map(|standing| standing.grant.run_seconds).max();
    granted.map_or(DEFAULT_SECONDS, |seconds| seconds.try_into().unwrap_or(Time::MAX)).min(cap.unwrap_or(Time::MAX))
}

/// When each different hold came.
#[derive(Debug, Default)]
pub(crate) struct Burst(VecDeque<Instant>);

impl Burst {
    pub(crate) fn add(&mut self, now: Instant) -> Option<Reached> {
        self.0.retain(|&then| now - then < HOLDS_WITHIN);
        self.0.push_back(now);
        (self.0.len() >= MOST_HOLDS).then(|| {
            self.0.clear();
            Reached {
                what: format!("{MOST_HOLDS} different actions were held within a minute"),
                more: "Let it go on?".into(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use consent::{Grant, Limit, Period};

    use super::*;

    fn funded(id: i64, max: u64, used: u64) -> Standing {
        let limits = vec![Limit { meter: Meter::Spend, max, per: Period::Day }];
        Standing { id, grant: Grant { limits, ..Grant::default() }, used: vec![used] }
    }

    #[test]
    fn a_grant_replaces_the_default_and_a_flag_only_lowers_it() {
        let budget = |cap, spent| Budget { cap, spent, ..Budget::default() };
        assert!(Budget { was_funded: true, ..Budget::default() }.exhausted(&[]).is_some());
        assert!(budget(None, DEFAULT_SPEND - 1).exhausted(&[]).is_none());
        assert!(budget(Some(u64::MAX), DEFAULT_SPEND).exhausted(&[]).is_some());
        assert!(budget(None, DEFAULT_SPEND).exhausted(&[funded(1, 40_000_000, DEFAULT_SPEND)]).is_none());
        assert!(budget(Some(5), 5).exhausted(&[funded(1, 40_000_000, 5)]).is_some());
        assert!(budget(None, 0).exhausted(&[funded(1, 9, 9)]).is_some());
        assert_eq!(payer(&[funded(1, 9, 9), funded(2, 9, 0), funded(3, 9, 0)]), Some(GrantId(2)));
        assert_eq!((seconds(&[], Some(Time::MAX)), seconds(&[], Some(5))), (DEFAULT_SECONDS, 5));
    }

    #[test]
    fn slow_holds_are_no_burst() {
        let (mut burst, start) = (Burst::default(), Instant::now());
        assert!((0..100).all(|hold| burst.add(start + Duration::from_secs(4 * hold)).is_none()));
    }
}
