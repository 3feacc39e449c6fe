//! Properties of the decision, over seeded random grants and effects.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use sayso_consent::Capability::*;
use sayso_consent::*;

const BRANCHES: &[&str] = &["main", "agent/1", "agent/2"];
const PATTERNS: &[&str] = &["*", "main", "agent/*", "agent/1"];

fn effect() -> impl Strategy<Value = Effect> {
    let quantity = prop_oneof![5 => (1..4_u64).prop_map(Quantity::Exactly), 1 => Just(Quantity::Unbounded)];
    let capability = prop_oneof![9 => select(&[GitPush, GitRewrite][..]), 1 => select(&[Opaque, ConsentChange][..])];
    (capability, proptest::option::weighted(0.9, select(BRANCHES)), quantity).prop_map(
        |(capability, branch, quantity)| {
            let target =
                Target { repo: Some("acme/widgets".into()), branch: branch.map(Into::into), ..Target::default() };
            Effect { capability, target, quantity, text: String::new() }
        },
    )
}

fn grants() -> impl Strategy<Value = Vec<Standing>> {
    let capability = select(&[GitPush, GitRewrite, GitRewrite, Opaque, ConsentChange][..]);
    let one = (capability, select(PATTERNS), proptest::option::of(0..8_u64), 0..4_u64, 0..8_i64);
    proptest::collection::vec(one, 0..5).prop_map(|grants| {
        let standing = |((capability, branch, max, used, expires), id): ((_, &str, Option<u64>, _, _), _)| {
            let scope = [(Dimension::Repo, vec!["ACME/*".into()]), (Dimension::Branch, vec![branch.into()])].into();
            let rules = vec![Rule { capability, scope, except: Scope::new(), own: false }];
            let limits =
                max.map(|max| Limit { meter: Meter::Count(capability), max, per: Period::Grant }).into_iter().collect();
            Standing {
                id,
                grant: Grant { job: "job".into(), rules, limits, expires, ..Grant::default() },
                used: vec![used],
            }
        };
        grants.into_iter().zip(1..).map(standing).collect()
    })
}

fn facts<'a>(effects: &'a [Effect], grants: &'a [Standing]) -> Facts<'a> {
    Facts { effects, grants, job: "job", ..Facts::default() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_proceeds_is_covered_and_within_every_limit(effects in proptest::collection::vec(effect(), 1..4), grants in grants()) {
        let Decision::Proceed(charges) = decide(&facts(&effects, &grants)) else { return Ok(()) };
        prop_assert_eq!(charges.len(), effects.len());
        for Standing { id, grant, used } in &grants {
            let (rule, mut total) = (&grant.rules[0], used[0]);
            for effect in charges.iter().filter(|charge| charge.grant == *id).map(|charge| &effects[charge.effect]) {
                let pattern = &rule.scope[&Dimension::Branch][0];
                prop_assert!(grant.expires > 0 && effect.capability.is_grantable());
                prop_assert!(effect.capability == rule.capability || (rule.capability, effect.capability) == (GitRewrite, GitPush));
                prop_assert!(effect.target.branch.as_ref().map_or(pattern == "*", |branch| branch.starts_with(pattern.trim_end_matches('*'))));
                total = total.saturating_add(if let Quantity::Exactly(count) = effect.quantity { count } else { u64::MAX });
                prop_assert!(grant.limits.iter().all(|limit| total <= limit.max));
            }
        }
    }

    #[test]
    fn one_more_grant_never_takes_a_yes_away(effects in proptest::collection::vec(effect(), 1..4), grants in grants()) {
        let fewer = &grants[..grants.len().saturating_sub(1)];
        if decide(&facts(&effects, fewer)).verdict() == Verdict::Proceed {
            prop_assert_eq!(decide(&facts(&effects, &grants)).verdict(), Verdict::Proceed);
        }
    }

    #[test]
    fn a_stop_or_a_never_outranks_every_yes(effects in proptest::collection::vec(effect(), 1..4), grants in grants()) {
        let never = [Never { capabilities: vec![effects[0].capability], ..Never::default() }];
        let facts = Facts { approved: true, never: &never, ..facts(&effects, &grants) };
        prop_assert_eq!(decide(&facts).code(), Some(Code::Never));
        let stops = [Stop { job: None, target: None, reason: String::new() }];
        prop_assert_eq!(decide(&Facts { stops: &stops, ..facts }).code(), Some(Code::Stopped));
    }

    #[test]
    fn a_grant_is_for_its_job_repository_and_confinement(effect in effect(), grants in grants()) {
        let effects = [effect];
        let here = facts(&effects, &grants);
        let unconfined = Facts { confinement: Confinement::Unconfined, ..here };
        for elsewhere in [Facts { job: "other", ..here }, Facts { repository: Some("/other"), ..here }, unconfined] {
            prop_assert_eq!(decide(&elsewhere).code(), Some(Code::NeedsConsent));
        }
    }

    #[test]
    fn patterns_match_as_a_plain_search_would(pattern in "[ab/*?]{0,7}", text in "[ab/*?\\\\é]{0,7}") {
        fn search(pattern: &[char], text: &[char]) -> bool {
            match pattern {
                [] => text.is_empty(),
                ['*', rest @ ..] => (0..=text.len()).any(|skip| search(rest, &text[skip..])),
                [first, rest @ ..] => text.first().is_some_and(|next| *first == '?' || first == next) && search(rest, &text[1..]),
            }
        }
        let characters = |text: &str| text.chars().collect::<Vec<_>>();
        prop_assert_eq!(glob::matches(&pattern, &text), search(&characters(&pattern), &characters(&text)));
        prop_assert_eq!(glob::matches(&glob::escape(&text), &pattern), text == pattern);
        prop_assert!(glob::matches(&glob::escape(&text), &text));
    }
}
