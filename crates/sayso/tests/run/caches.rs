//! What a job keeps from one run to the next, and what the owner is told will not work in the morning.

use crate::night::Night;

#[test]
fn each_job_keeps_its_own_caches() {
    let night = Night::new();
    night.write("../.cache/ms-playwright/chromium-1/owners", "");
    night.write("package.json", r#"{"dependencies": {"tiny": "1"}}"#);
    let done = night
        .inside("npm install --no-audit; ls ~/.cache/ms-playwright/*/owners; mkdir ~/.cache/ms-playwright/firefox-1");
    done.ok().says("will not find them: ~/.cache/ms-playwright/firefox-1.");
    night.inside("npm ci --no-audit; test -d ~/.cache/ms-playwright/firefox-1").ok().never_says("firefox-1");
    assert_eq!(night.sent("tiny-1.tgz"), 1);
    assert!(!night.home.join(".npm").exists() && !night.home.join(".cache/ms-playwright/firefox-1").exists());
    night.owner("run other -- npm ci --no-audit").ok();
    assert_eq!(night.sent("tiny-1.tgz"), 2);
}

#[test]
fn caches_past_their_cap_are_emptied() {
    let night = Night::new();
    night.write("../.config/sayso/config.toml", "[run]\ncache_megabytes = 2\n");
    night
        .inside("head -c 3M /dev/urandom > ~/.cache/big; mkdir ~/.npm; touch ~/.npm/small")
        .ok()
        .says("so it lost its ~/.cache.");
    night.inside("test -e ~/.npm/small -a ! -e ~/.cache/big").ok();
}

#[test]
fn a_link_left_in_a_cache_leads_nowhere() {
    let night = Night::new();
    night.write("../notes/keep", "");
    night.write("../notes/corepack/keep", "");
    night.inside("ln -s ~/notes ~/.cache/node; ln -s ~/notes ~/.npm").ok();
    night.write("../.cache/node/corepack/owners", "");
    night.inside("test ! -L ~/.cache/node -a ! -e ~/.npm -a -e ~/.cache/node/corepack/owners").ok();
    assert_eq!(night.sh("cd ../notes; find . -type f | sort"), "./corepack/keep\n./keep");
}

#[test]
fn an_environment_works_in_the_morning_or_the_notice_says_why_not() {
    let night = Night::new();
    night.inside("uv venv -q && uv pip install -q tiny").ok().never_says("Make it again");
    assert_eq!(night.sh(".venv/bin/python -m tiny"), "tiny from pypi");
    night.write("../.nvm/nvm.sh", "");
    let script =
        "python=~/.local/share/uv/python/3.99; mkdir -p $python ~/.nvm/v99/bin api; cp /bin/true $python/python
        cp /bin/true ~/.nvm/v99/bin/node; cp -r .venv api; ln -sf $python/python api/.venv/bin/python";
    night.inside(script).ok().says("api/.venv uses a Python that only the run had").says("are not kept: ~/.nvm.");
}
