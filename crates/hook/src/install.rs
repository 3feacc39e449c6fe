//! Putting the hook into a host's settings, beside whatever is there, and taking it out again.

use std::path::{Path, PathBuf};

use gate::{Error, Home, Result};
use serde_json::Value;

use crate::entries::{self, Form};
use crate::settings::{Edit, read};
use crate::{Host, jsonc};

/// One host's settings for this user.
#[derive(Clone, Debug)]
pub struct Installation {
    pub host: Host,
    pub file: PathBuf,
    /// Empty if there is no file.
    pub(crate) text: String,
    pub(crate) settings: Value,
}

/// One of sayso's hooks in a settings file.
pub(crate) struct InstalledHook<'a> {
    pub(crate) event: &'a str,
    /// Some hosts list hooks with no group around them.
    pub(crate) group: Option<&'a Value>,
    pub(crate) hook: &'a Value,
    /// The group's place under its event, and the hook's in the group.
    pub(crate) at: (usize, usize),
}

impl Installation {
    pub fn of(host: Host) -> Result<Self> {
        let folder = host.folder().ok_or_else(|| Error::conflict("there is no home folder; set HOME"))?;
        Self::in_folder(host, &folder)
    }

    pub fn in_folder(host: Host, folder: &Path) -> Result<Self> {
        let file = folder.join(host.hooks_file());
        let mut installation = Self { host, text: read(&file)?, file, settings: Value::Null };
        if host.form() != Form::Plugin {
            installation.settings =
                jsonc::value(&installation.text).map_err(|cause| installation.unreadable(&cause))?;
        }
        Ok(installation)
    }

    pub fn is_installed(&self) -> bool {
        !self.installed_hooks().is_empty() || entries::command_in_plugin(&self.text).is_some()
    }

    pub fn install(&self, program: &Path, home: &Home) -> Result<Edit> {
        let command = entries::command(self.host, program, home);
        if self.host.form() == Form::Plugin {
            return match self.is_installed() || self.text.is_empty() {
                true => Ok(self.replaced_by(entries::plugin(self.host, &command))),
                false => Err(self.unreadable("sayso did not write it, so give it another name")),
            };
        }
        let (wanted, placed) = (entries::entries(self.host, &command), self.installed_hooks());
        let is_there = |(event, entry): &(&str, Value)| {
            placed.iter().any(|found| found.event == *event && found.group.unwrap_or(found.hook) == entry)
        };
        if placed.len() == wanted.len() && wanted.iter().all(is_there) {
            return self.edit(|_| Ok(()));
        }
        self.edit(|text| {
            self.remove_hooks(text)?;
            if text.trim().is_empty() {
                *text += self.host.form().new_file();
            }
            wanted.iter().try_for_each(|(event, entry)| jsonc::append(text, &["hooks", event], entry))
        })
    }

    pub fn uninstall(&self) -> Result<Edit> {
        match self.host.form() {
            Form::Plugin if self.is_installed() => Ok(self.replaced_by(String::new())),
            Form::Plugin => Ok(self.replaced_by(self.text.clone())),
            Form::Groups | Form::Flat => self.edit(|text| self.remove_hooks(text)),
        }
    }

    pub(crate) fn installed_hooks(&self) -> Vec<InstalledHook<'_>> {
        let (mut placed, sign) = (Vec::new(), entries::signature(self.host));
        for (event, entries) in self.settings["hooks"].as_object().into_iter().flatten() {
            for (entry_at, entry) in entries.as_array().into_iter().flatten().enumerate() {
                let grouped = entry["hooks"].as_array();
                for (hook_at, hook) in grouped.map_or(std::slice::from_ref(entry), Vec::as_slice).iter().enumerate() {
                    if hook["command"].as_str().is_some_and(|command| command.contains(&sign)) {
                        placed.push(InstalledHook {
                            event,
                            group: grouped.and(Some(entry)),
                            hook,
                            at: (entry_at, hook_at),
                        });
                    }
                }
            }
        }
        placed
    }

    fn remove_hooks(&self, text: &mut String) -> Result<(), String> {
        // Last first, which keeps the places of the rest, and is the reverse of how they were added.
        let mut placed = self.installed_hooks();
        placed.sort_by_key(|hook| (self.host.events().position(|event| event == hook.event), hook.at));
        for InstalledHook { event, group, at, .. } in placed.iter().rev() {
            let (group_at, hook_at) = (at.0.to_string(), at.1.to_string());
            let path = ["hooks", event, &group_at, "hooks", &hook_at];
            let is_alone = group.is_none_or(|group| group["hooks"][1].is_null());
            jsonc::remove(text, if is_alone { &path[..3] } else { &path })?;
        }
        if !placed.is_empty() && text == self.host.form().new_file() {
            text.clear();
        }
        Ok(())
    }

    fn replaced_by(&self, after: String) -> Edit {
        Edit { file: self.file.clone(), before: self.text.clone(), after }
    }

    fn edit(&self, change: impl FnOnce(&mut String) -> Result<(), String>) -> Result<Edit> {
        let (mark, text) = self.text.split_at(self.text.len() - self.text.trim_start_matches('\u{feff}').len());
        let mut text = text.to_owned();
        change(&mut text).and_then(|()| jsonc::value(&text)).map_err(|cause| self.unreadable(&cause))?;
        Ok(self.replaced_by(format!("{mark}{text}")))
    }

    fn unreadable(&self, cause: &str) -> Error {
        Error::conflict(format!("{} needs mending, and was left as it is: {cause}", self.file.display()))
    }
}
