//! The form of `sayso grant`: every capability, none ticked.

use anyhow::{Context, Result, ensure};
use consent::{Capability, Dimension};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Input, MultiSelect};
use effects::World;
use gate::time;
use owner::terms::{self, Terms, WantedScope};

use super::terms::Expiry;
use crate::terminal;

/// Asks only for what `flags` leave open.
pub(super) fn fill(job: &str, flags: &WantedScope, expiry: Expiry, world: &dyn World) -> Result<Terms> {
    ensure!(
        terminal::is_attended(),
        "name the capabilities, as in `sayso grant {job} git.push`; with none, the form needs a terminal"
    );
    let capabilities: Vec<_> = Capability::grantable().collect();
    let theme = ColorfulTheme::default();
    let ticked = MultiSelect::with_theme(&theme)
        .with_prompt(format!("What may \"{job}\" do unasked? Space ticks, Enter goes on"))
        .items(capabilities.iter().map(|capability| format!("{capability:16} {}", capability.phrase())))
        .report(false)
        .interact_opt()?;
    let ticked = ticked.filter(|ticked| !ticked.is_empty()).context("nothing was ticked, so nothing is granted")?;

    let mut terms = Terms::default();
    for capability in ticked.into_iter().map(|index| capabilities[index]) {
        let mut wanted = WantedScope { own: flags.own && capability.has_creator(), ..flags.clone() };
        wanted.scope.retain(|dimension, _| capability.dimensions().contains(dimension));
        for &dimension in capability.dimensions().iter().filter(|dimension| !flags.scope.contains_key(dimension)) {
            let hint = match dimension {
                Dimension::Repo => "Enter for this one",
                Dimension::Branch => "Enter for any but the default and release branches",
                _ if capability == Capability::SecretRead => "a path, a name or both",
                _ if terms::must_be_given(capability, dimension) => "globs, or * for any",
                _ => "Enter for any",
            };
            let required = terms::must_be_given(capability, dimension) && capability != Capability::SecretRead;
            let patterns = ask(&format!("{capability}: which {}? ({hint})", dimension.name()), |text| match text {
                "" if required => Err("this has no safe default".into()),
                _ => Ok(text
                    .split([',', ' '])
                    .filter(|pattern| !pattern.is_empty())
                    .map(str::to_owned)
                    .collect::<Vec<_>>()),
            })?;
            wanted.scope.extend((!patterns.is_empty()).then_some((dimension, patterns)));
        }
        terms.rules.extend(wanted.rules(&[capability], world)?);
        let limit =
            |text: &str| (!text.is_empty()).then(|| terms::count_limit(&format!("{capability}={text}"))).transpose();
        let limit = |text: &str| limit(text).map_err(|_| "write a number, like 10 or 10/day".to_owned());
        terms
            .limits
            .extend(ask(&format!("{capability}: how many at most? (10 or 10/day; Enter for no limit)"), limit)?);
    }
    if expiry.given().is_none() {
        let life = |text: &str| (!text.is_empty()).then(|| time::parse_span(text)).transpose();
        terms.expires = ask("For how long? (10h or 30d; Enter for 24 hours)", life)?.map(|life| time::now() + life);
    }
    Ok(terms)
}

fn ask<T>(prompt: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
    let theme = ColorfulTheme::default();
    let input = Input::<String>::with_theme(&theme).with_prompt(prompt).allow_empty(true);
    let text = input.validate_with(|text: &String| parse(text.trim()).map(drop)).interact_text()?;
    parse(text.trim()).map_err(anyhow::Error::msg)
}
