//! Which grant pays for each effect.

use std::cmp::Reverse;

use crate::grant::Unknown;
use crate::{Amount, Capability, Effect, Grant, Limit, Meter, Quantity, Rule};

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
    /// How many things.
    pub amount: u64,
    pub moved: Option<Amount>,
}

impl Charge {
    /// What it adds to one of its meters.
    pub fn on(&self, meter: Meter) -> u64 {
        match meter {
            Meter::Amount(_) => self.moved.map_or(0, |moved| moved.parts),
            Meter::Count(_) | Meter::Spend => self.amount,
        }
    }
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
    /// Indexes of the grant's limits that count it, each with what it would take.
    limits: Vec<(usize, Option<u64>)>,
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

    /// The same for one meter. A call that states no amount, or one in another unit, fits no limit on amounts.
    fn on(&self, meter: Meter) -> Option<u64> {
        match meter {
            Meter::Amount(unit) => {
                self.effect.target.amount.filter(|moved| moved.unit == unit).map(|moved| moved.parts)
            }
            Meter::Count(_) | Meter::Spend => self.amount(),
        }
    }

    /// The grant's meter for this need's unit. If it has none, all its meters of amounts are in the way.
    fn amount_meters(&self, grant: &Grant) -> Vec<Meter> {
        let all = || grant.limits.iter().map(|limit| limit.meter).filter(|meter| matches!(meter, Meter::Amount(_)));
        all().find(|&meter| self.on(meter).is_some()).map_or_else(|| all().collect(), |own| vec![own])
    }

    /// Best first. A grant with no limit loses nothing, and a narrow one leaves a broad one for what only that covers.
    fn offers(&self, grants: &[&Standing], created: &[String]) -> Vec<Offer> {
        let offer = |(at, Standing { grant, .. }): (usize, &&Standing)| {
            let covering = grant.rules.iter().filter(|rule| rule.covers(self.effect, created, self.unknown));
            let rule = covering.min_by_key(|rule| rule.capability != self.effect.capability)?;
            let meters = [meters(grant, rule, self.effect.capability), self.amount_meters(grant)].concat();
            let counting = grant.limits.iter().enumerate().filter(|(_, limit)| meters.contains(&limit.meter));
            let limits: Vec<_> = counting.map(|(at, limit)| (at, self.on(limit.meter))).collect();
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

    /// The first limit that the offer does not fit.
    fn obstacle(&self, Offer { grant, limits, .. }: &Offer) -> Option<usize> {
        limits
            .iter()
            .find(|(limit, taken)| taken.is_none_or(|taken| taken > self.0[*grant][*limit]))
            .map(|found| found.0)
    }

    fn take(&mut self, offer: &Offer) {
        offer.limits.iter().for_each(|&(limit, taken)| self.0[offer.grant][limit] -= taken.unwrap_or(0));
    }

    fn give_back(&mut self, offer: &Offer) {
        offer.limits.iter().for_each(|&(limit, taken)| self.0[offer.grant][limit] += taken.unwrap_or(0));
    }
}

/// The charges of an assignment that fits every limit. What another door will charge has none.
pub(crate) fn assign(
    needs: &[Need<'_>],
    grants: &[&Standing],
    created: &[String],
) -> Result<Vec<Charge>, Vec<Shortfall>> {
    let offers: Vec<_> = needs.iter().map(|need| need.offers(grants, created)).collect();
    let chosen = search(&offers, Room::of(grants)).ok_or_else(|| shortfalls(needs, &offers, grants))?;
    let charged = needs.iter().zip(chosen).filter(|(need, _)| need.unknown == Unknown::NeedsStar);
    let charge = |(need, offer): (&Need<'_>, &Offer)| Charge {
        effect: need.index,
        grant: grants[offer.grant].id,
        meters: offer.meters.clone(),
        amount: need.amount().unwrap_or(1),
        moved: need.effect.target.amount,
    };
    Ok(charged.map(charge).collect())
}

/// Depth first, so the first assignment that it tries gives each need its best offer.
fn search(offers: &[Vec<Offer>], mut room: Room) -> Option<Vec<&Offer>> {
    let (mut chosen, mut next) = (Vec::<usize>::new(), 0);
    for _ in 0..MOST_STEPS {
        let at = chosen.len();
        if at == offers.len() {
            return Some(offers.iter().zip(chosen).map(|(offers, choice)| &offers[choice]).collect());
        }
        if let Some(choice) = (next..offers[at].len()).find(|&choice| room.obstacle(&offers[at][choice]).is_none()) {
            room.take(&offers[at][choice]);
            chosen.push(choice);
            next = 0;
        } else {
            let choice = chosen.pop().filter(|_| !offers[at].is_empty())?;
            room.give_back(&offers[at - 1][choice]);
            next = choice + 1;
        }
    }
    None
}

/// What is left over when each need in turn takes its best offer that has room.
fn shortfalls(needs: &[Need<'_>], offers: &[Vec<Offer>], grants: &[&Standing]) -> Vec<Shortfall> {
    let (before, mut room, mut shortfalls) = (Room::of(grants), Room::of(grants), Vec::new());
    for (need, offers) in needs.iter().zip(offers) {
        if let Some(offer) = offers.iter().find(|offer| room.obstacle(offer).is_none()) {
            room.take(offer);
            continue;
        }
        let in_the_way = |offer: &Offer| {
            room.obstacle(offer).map(|at| (grants[offer.grant].grant.limits[at], before.0[offer.grant][at]))
        };
        shortfalls.push(Shortfall { effect: need.effect.clone(), limit: offers.first().and_then(in_the_way) });
    }
    shortfalls
}
