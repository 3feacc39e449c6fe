//! A secret that is hidden in one place may have a copy in another, such as the code, a build or git's history. The
//! program can read that, but a model is sent the placeholder.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use memchr::memmem;

use crate::locked;

#[derive(Default)]
pub struct Copies {
    /// Each secret, with its name and its placeholder.
    secrets: BTreeMap<String, (String, String)>,
    replaced: Mutex<BTreeSet<String>>,
}

impl Copies {
    /// The secret must be too random to turn up by chance.
    pub fn watch_for(&mut self, name: &str, secret: &str, placeholder: &str) {
        self.secrets.entry(secret.into()).or_insert((name.into(), placeholder.into()));
    }

    /// `None` if the body holds none of them.
    pub(crate) fn replace_in(&self, body: &[u8]) -> Option<Vec<u8>> {
        let mut changed: Option<Vec<u8>> = None;
        for (secret, (name, placeholder)) in &self.secrets {
            let (body, mut clean, mut done) = (changed.as_deref().unwrap_or(body), Vec::new(), 0);
            for at in memmem::find_iter(body, secret) {
                clean.extend_from_slice(&body[done..at]);
                clean.extend_from_slice(placeholder.as_bytes());
                done = at + secret.len();
            }
            if done > 0 {
                clean.extend_from_slice(&body[done..]);
                changed = Some(clean);
                locked(&self.replaced).insert(name.clone());
            }
        }
        changed
    }

    pub(crate) fn replaced(&self) -> BTreeSet<String> {
        locked(&self.replaced).clone()
    }
}
