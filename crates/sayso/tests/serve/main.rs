//! `sayso serve`, through the real binary, on loopback and on databases that each test starts.

#![allow(clippy::unwrap_used, clippy::panic)]

#[path = "../../../../tests/serve/cluster.rs"]
mod cluster;
#[path = "../common/mod.rs"]
mod common;

/// Makes two tests of each function that takes a [`site::Site`].
macro_rules! on_both_databases {
    ($($test:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&crate::site::Site::sqlite()) })*
        }
        mod postgres {
            $(#[test] fn $test() { super::$test(&crate::site::Site::postgres()) })*
        }
    };
}

mod access;
mod bad_input;
mod checks;
mod customers;
mod events;
mod fleet;
mod life;
mod operating;
mod pruning;
mod remote;
mod replies;
mod site;
mod stored;
mod tls;
