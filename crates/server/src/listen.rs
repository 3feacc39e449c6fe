//! The server's life: bind, answer, and finish what was begun before leaving.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use gate::{Credential, Gate, Home};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;

use crate::api::{self, Api};
use crate::observe::log;
use crate::queue::Queue;
use crate::view::Views;
use crate::web;

/// For requests that are under way when the server is told to end.
const GRACE: Duration = Duration::from_secs(10);

const UPKEEP_EVERY: Duration = Duration::from_mins(1);

pub struct Options {
    /// Requests a second, for each token.
    pub rate: u32,
    /// Log every request, and not just those that fail.
    pub verbose: bool,
    /// The token of the program that started this one. The server ends with its standard input.
    pub child: Option<Credential>,
}

/// Calls `ready` once requests will be answered, and returns after SIGTERM or SIGINT.
pub fn serve(home: Home, listener: TcpListener, options: Options, ready: impl FnOnce(SocketAddr)) -> io::Result<()> {
    let Options { rate, verbose, child } = options;
    let (address, gate) = (listener.local_addr()?, Gate::serving(home).map_err(io::Error::other)?);
    let (metrics, orphaned) = (Arc::default(), Arc::new(Notify::new()));
    // A child's standard error is the application's.
    let is_quiet = child.is_some() && !verbose;
    if child.is_some() {
        let orphaned = orphaned.clone();
        std::thread::spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            orphaned.notify_one();
        });
    }
    let upkeep = Gate::new(gate.home().clone());
    std::thread::spawn(move || {
        loop {
            if let Err(error) = upkeep.keep_within_bounds() {
                log("error", "old records could not be pruned", json!({ "cause": error.to_string() }));
            }
            std::thread::sleep(UPKEEP_EVERY);
        }
    });
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let queue = Queue::open(&gate, &metrics, runtime.handle()).map_err(io::Error::other)?;
    let api = Api { queue, views: Views::keep(gate.clone(), child), gate: gate.clone(), metrics, rate, verbose };
    let served = runtime.block_on(async {
        let router = api::routes(Arc::new(api)).merge(web::routes(gate.clone()));
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (end, ended) = tokio::sync::oneshot::channel::<()>();
        let server = axum::serve(listener, router).with_graceful_shutdown(async { drop(ended.await) });
        let server = tokio::spawn(server.into_future());
        if !is_quiet {
            log("info", "listening", json!({ "address": address }));
        }
        ready(address);
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = orphaned.notified() => {}
        }
        drop(end);
        let finished = tokio::time::timeout(GRACE, server).await.is_ok();
        if !(is_quiet && finished) {
            log("info", "stopped", json!({ "finished_every_request": finished }));
        }
        Ok(())
    });
    runtime.shutdown_background();
    served
}
