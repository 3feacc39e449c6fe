//! The manual's examples, through the real binary. Its TypeScript and Python run with the SDKs' own tests.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../common/mod.rs"]
mod common;
#[path = "../common/manual.rs"]
mod manual;

mod commands;
mod tutorial;

use common::Scratch;
use manual::{Page, pages, repository};

/// As GitHub makes it from a heading.
fn anchor(heading: &str) -> String {
    let heading = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    heading.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

fn links(page: &Page) -> impl Iterator<Item = &str> {
    page.prose.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
}

#[test]
fn every_link_leads_somewhere_and_the_readme_leads_to_every_page() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in links(&page) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let here = repository().join(&page.name);
            let file = if file.is_empty() { here } else { here.parent().unwrap().join(file) };
            let has_part = || {
                let prose = Page::read(file.to_str().unwrap()).prose;
                prose.lines().any(|line| line.starts_with('#') && anchor(line) == part)
            };
            broken
                .extend((!file.exists() || !(part.is_empty() || has_part())).then(|| format!("{}: {link}", page.name)));
        }
    }
    let readme = Page::read("README.md");
    let topics = pages().into_iter().map(|page| page.name).filter(|name| name.matches('/').count() == 1);
    broken
        .extend(topics.filter(|name| !links(&readme).any(|link| link == name)).map(|name| format!("unlisted: {name}")));
    assert_eq!(broken, [""; 0]);
}

#[test]
fn every_file_loads_as_it_is_shown_and_as_windows_saves_it() {
    let scratch = Scratch::new();
    for page in pages() {
        for sample in page.samples("json") {
            serde_json::from_str::<serde_json::Value>(sample).unwrap_or_else(|error| panic!("{}: {error}", page.name));
        }
        for sample in page.samples("toml").map(|sample| sample.replace("whsec_…", &format!("whsec_{:A<43}=", ""))) {
            let (file, command) = match &sample {
                text if text.contains("[[allow]]") => ("terms.toml", "grant train --file terms.toml --yes"),
                text if text.contains("[[notify]]") => ("../.config/sayso/config.toml", "notify list"),
                text if text.contains("[audit]") => ("sayso.toml", "audit"),
                _ => ("sayso.toml", "explain crontab -r"),
            };
            for text in [format!("\u{feff}{}", sample.replace('\n', "\r\n")), sample] {
                scratch.write(file, &text);
                let done = scratch.run(command);
                assert!(done.status == Some(0) && !done.stdout.contains("refuse"), "{}: {done:?}", page.name);
            }
            scratch.write(file, "");
        }
    }
}
