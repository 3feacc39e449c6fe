//! What the notice says of a run's reads and model calls.

use std::collections::BTreeSet;

use gate::text;
use proxy::{Guess, Guesses, Proxy, READ_BUDGET, Sent};

pub(crate) fn remarks(proxy: &Proxy) -> Vec<String> {
    let leaks = [reads(&proxy.sent_in_reads()), copies(&proxy.kept_from_models())];
    leaks.into_iter().flatten().chain(prices(proxy.guesses())).collect()
}

fn copies(names: &BTreeSet<String>) -> Option<String> {
    (!names.is_empty()).then(|| {
        format!(
            "The run came upon a copy of {}. Its model was sent a placeholder instead, so look for that in what it wrote.",
            text::list(names, 10)
        )
    })
}

fn reads(sent: &Sent) -> Option<String> {
    let (hosts, budget) = (text::list(&sent.hosts, 100), READ_BUDGET >> 10);
    match (sent.ran_out, sent.hosts.is_empty()) {
        (false, true) => None,
        (true, true) => Some(format!("A read would have carried out more than the {budget} KiB that a run may.")),
        (false, false) => Some(format!("Read from {hosts}, sending {} of {budget} KiB.", sent.bytes.div_ceil(1024))),
        (true, false) => {
            Some(format!("Read from {hosts}, and tried to send more than the {budget} KiB that reads may."))
        }
    }
}

fn prices(Guesses { models, estimated, unfinished }: Guesses) -> Vec<String> {
    let guessed = models.iter().map(|(model, guess)| {
        let model = if model.is_empty() { "an unnamed model".into() } else { text::line(model, 80) };
        match guess {
            Guess::Like(like) => format!("{model} was priced as {like}"),
            Guess::SelfHosted => format!("{model} was taken to be self-hosted and free"),
        }
    });
    let by_model = (!models.is_empty())
        .then(|| format!("The cost is a guess: {}. A [[price]] in config.toml sets one.", text::list(guessed, 10)));
    let by_size = |count: usize, noun: &str, cause: &str| {
        (count > 0).then(|| format!("The cost of {} is a guess, since {cause}.", text::count(count, noun)))
    };
    let unstated = by_size(estimated, "model call", "no usage was stated");
    [by_model, unstated, by_size(unfinished, "background response", "the end was never fetched")]
        .into_iter()
        .flatten()
        .collect()
}
