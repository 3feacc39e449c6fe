//! Which grant pays for each effect.

use std::cmp::Reverse;

use crate::grant::Unknown;
use crate::{Capability, Effect, Grant, Limit, Meter, Quantity, Rule};

/// Limits make this a packing problem. Past this many steps the search gives up, and the action is held.
const MOST_STEPS: usize = 20_000;

/// A verified grant that has not been revoked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub id: i64,
    pub grant: Grant,
    /// What each of the grant's limits has counted in its current period, in their order.
    pub used: Vec<u64>,
}

/// What one effect takes from one grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Charge {
    /// An index into [`crate::Facts::effects`].
    pub effect: usize,
    pub grant: i64,
    pub meters: Vec<Meter>,
    pub amount: u64,
}

/// An effect that no grant can take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub effect: Effect,
    /// The limit of a covering grant that is in the way, and what remained of it before this action.
    pub limit: Option<(Limit, u64)>,
}

pub(crate) struct Need<'a> {
    pub(crate) index: usize,
    pub(crate) effect: &'a Effect,
    pub(crate) unknown: Unknown,
}

/// A grant that covers a need.
struct Offer {
    /// An index into the grants.
    grant: usize,
    meters: Vec<Meter>,
    /// Indexes of the grant's limits that count it.
    limits: Vec<usize>,
}

impl Need<'_> {
    /// `None` fits no limit.
    fn amount(&self) -> Option<u64> {
        match (self.effect.quantity, self.unknown) {
            (Quantity::Exactly(count), _) => Some(count),
            (Quantity::Unbounded, Unknown::CheckedLater) => Some(1),
            (Quantity::Unbounded, Unknown::NeedsStar) => None,
        }
    }

    /// Best first. A grant with no limit loses nothing, and a narrow one leaves a broad one for what only that covers.
    fn offers(&self, grants: &[&Standing], created: &[String]) -> Vec<Offer> {
        let offer = |(at, Standing { grant, .. }): (usize, &&Standing)| {
            let covering = grant.rules.iter().filter(|rule| rule.covers(self.effect, created, self.unknown));
            let rule = covering.min_by_key(|rule| rule.capability != self.effect.capability)?;
            let meters = meters(grant, rule, self.effect.capability);
            let limits: Vec<_> =
                (0..grant.limits.len()).filter(|&at| meters.contains(&grant.limits[at].meter)).collect();
            let rank = (grant.review.is_some(), !limits.is_empty(), Reverse(rule.narrowness()), grant.rules.len());
            Some((rank, Offer { grant: at, meters, limits }))
        };
        let mut offers: Vec<_> = grants.iter().enumerate().filter_map(offer).collect();
        offers.sort_by_key(|(rank, _)| *rank);
        offers.into_iter().map(|(_, offer)| offer).collect()
    }
}

fn meters(grant: &Grant, rule: &Rule, done: Capability) -> Vec<Meter> {
    let mut meters = vec![Meter::Count(done), Meter::Count(rule.capability)];
    // Where pushing has no rule of its own, the sentence puts its limit on force-pushes too.
    if rule.speaks_of(Capability::GitPush) && grant.rules.iter().all(|rule| rule.capability != Capability::GitPush) {
        meters.push(Meter::Count(Capability::GitPush));
    }
    meters.sort();
    meters.dedup();
    meters
}

/// What is left of each limit of each grant.
#[derive(Clone)]
struct Room(Vec<Vec<u64>>);

impl Room {
    fn of(grants: &[&Standing]) -> Self {
        // A count that is missing is a count that is full.
        let left = |Standing { grant, used, .. }: &&Standing| {
            let used = used.iter().copied().chain(std::iter::repeat(u64::MAX));
            grant.limits.iter().zip(used).map(|(limit, used)| limit.max.saturating_sub(used)).collect()
        };
        Self(grants.iter().map(left).collect())
    }

    /// The first limit that `need` does not fit.
    fn obstacle(&self, need: &Need<'_>, offer: &Offer) -> Option<usize> {
        offer
            .limits
            .iter()
            .copied()
            .find(|&limit| need.amount().is_none_or(|amount| amount > self.0[offer.grant][limit]))
    }

    fn take(&mut self, need: &Need<'_>, offer: &Offer) {
        offer.limits.iter().for_each(|&limit| self.0[offer.grant][limit] -= need.amount().unwrap_or(0));
    }

    fn give_back(&mut self, need: &Need<'_>, offer: &Offer) {
        offer.limits.iter().for_each(|&limit| self.0[offer.grant][limit] += need.amount().unwrap_or(0));
    }
}

/// The charges of an assignment that fits every limit. What another door will charge has none.
pub(crate) fn assign(
    needs: &[Need<'_>],
    grants: &[&Standing],
    created: &[String],
) -> Result<Vec<Charge>, Vec<Shortfall>> {
    let offers: Vec<_> = needs.iter().map(|need| need.offers(grants, created)).collect();
    let chosen = search(needs, &offers, Room::of(grants)).ok_or_else(|| shortfalls(needs, &offers, grants))?;
    let charged = needs.iter().zip(chosen).filter(|(need, _)| need.unknown == Unknown::NeedsStar);
    let charge = |(need, offer): (&Need<'_>, &Offer)| Charge {
        effect: need.index,
        grant: grants[offer.grant].id,
        meters: offer.meters.clone(),
        amount: need.amount().unwrap_or(1),
    };
    Ok(charged.map(charge).collect())
}

/// Depth first, so the first assignment that it tries gives each need its best offer.
fn search<'o>(needs: &[Need<'_>], offers: &'o [Vec<Offer>], mut room: Room) -> Option<Vec<&'o Offer>> {
    let (mut chosen, mut next) = (Vec::<usize>::new(), 0);
    for _ in 0..MOST_STEPS {
        let at = chosen.len();
        let Some(need) = needs.get(at) else {
            return Some(offers.iter().zip(chosen).map(|(offers, choice)| &offers[choice]).collect());
        };
        if let Some(choice) =
            (next..offers[at].len()).find(|&choice| room.obstacle(need, &offers[at][choice]).is_none())
        {
            room.take(need, &offers[at][choice]);
            chosen.push(choice);
            next = 0;
        } else {
            let choice = chosen.pop().filter(|_| !offers[at].is_empty())?;
            room.give_back(&needs[at - 1], &offers[at - 1][choice]);
            next = choice + 1;
        }
    }
    None
}

/// What is left over when each need in turn takes its best offer that has room.
fn shortfalls(needs: &[Need<'_>], offers: &[Vec<Offer>], grants: &[&Standing]) -> Vec<Shortfall> {
    let (before, mut room, mut shortfalls) = (Room::of(grants), Room::of(grants), Vec::new());
    for (need, offers) in needs.iter().zip(offers) {
        if let Some(offer) = offers.iter().find(|offer| room.obstacle(need, offer).is_none()) {
            room.take(need, offer);
            continue;
        }
        let in_the_way = |offer: &Offer| {
            room.obstacle(need, offer).map(|at| (grants[offer.grant].grant.limits[at], before.0[offer.grant][at]))
        };
        shortfalls.push(Shortfall { effect: need.effect.clone(), limit: offers.first().and_then(in_the_way) });
    }
    shortfalls
}
