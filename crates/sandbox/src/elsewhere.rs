//! On any other Unix nothing can be confined, and only an unconfined run starts.

use std::os::fd::OwnedFd;
use std::process::Command;

use anyhow::{Result, bail};

use crate::{Layout, Signal};

#[derive(Clone)]
pub(crate) enum Namespaces {}

impl Namespaces {
    pub(crate) fn enter() -> Result<Result<Self, u8>> {
        bail!("confinement needs Linux")
    }

    pub(crate) fn build(&self, _: &mut Layout, _: impl FnOnce(&Layout) -> Result<Layout>) -> Result<OwnedFd> {
        match *self {}
    }

    pub(crate) fn filter(&self) -> Result<()> {
        match *self {}
    }

    pub(crate) fn drop_privileges(&self, _: &mut Command) -> std::io::Result<()> {
        match *self {}
    }

    pub(crate) fn signal_all(&self, _: Signal) {}

    pub(crate) fn close_write_log(&self) {}

    pub(crate) fn unserved_ports(&self) -> Vec<u16> {
        match *self {}
    }
}

pub(crate) fn remedies(_: Option<i32>) -> String {
    "Start it inside a Linux container, which is untested on this system.\n".into()
}
