//! The server's life: bind, answer, and finish what was begun before leaving.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use gate::{Credential, Gate, Home};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, watch};

use crate::api::{self, Api};
use crate::connections::{Connections, Tls};
use crate::observe::log;
use crate::queue::Queue;
use crate::view::Views;
use crate::{web, webhook};

/// For requests that are under way when the server is told to end.
const GRACE: Duration = Duration::from_secs(10);

/// Starting is not slowed by it.
const UPKEEP_EVERY: Duration = Duration::from_secs(5);
/// One round in this many does all of it.
const WHOLE_UPKEEP: usize = 12;

pub struct Options {
    /// Requests a second, for each token and owner.
    pub rate: u32,
    pub tls: Option<Tls>,
    /// How long a connection may say nothing.
    pub idle: Duration,
    pub webhook: Option<notify::Webhook>,
    /// The jobs for which nothing is held. An empty list is every job.
    pub observed: Option<Vec<String>>,
    /// Log every request, and not just those that fail.
    pub verbose: bool,
    /// The token of the program that started this one. The server ends with its standard input.
    pub child: Option<Credential>,
}

/// Calls `ready` once requests will be answered, and returns after SIGTERM or SIGINT.
pub fn serve(home: Home, listener: TcpListener, options: Options, ready: impl FnOnce(SocketAddr)) -> io::Result<()> {
    let Options { rate, tls, idle, webhook, observed, verbose, child } = options;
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
        for round in (0..WHOLE_UPKEEP).cycle() {
            std::thread::sleep(UPKEEP_EVERY);
            let kept = owner::customers::publish_endings(&upkeep);
            if let Err(error) = if round == 0 { keep_up(&upkeep).and(kept) } else { kept } {
                log("error", "the ledger's upkeep failed", json!({ "cause": error.to_string() }));
            }
        }
    });
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let queue = Queue::open(&gate, &metrics, runtime.handle()).map_err(io::Error::other)?;
    if let Some(jobs) = &observed {
        log("warn", api::GUARDS_NOTHING, json!({ "jobs": if jobs.is_empty() { json!("all") } else { json!(jobs) } }));
    }
    let (is_child, views) = (child.is_some(), Views::keep(gate.clone(), child));
    let api = Arc::new(Api { queue, views, gate: gate.clone(), metrics, rate, observed, is_child, verbose });
    let served = runtime.block_on(async {
        if let Some(webhook) = webhook {
            webhook::start(api.clone(), webhook).await.map_err(|fault| io::Error::other(fault.to_string()))?;
        }
        let router = api::routes(api).merge(web::routes(gate.clone(), address));
        listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (end, ending) = watch::channel(());
        tokio::spawn(Connections { router, tls, idle, ending }.accept(listener));
        if !is_quiet {
            log("info", "listening", json!({ "address": address }));
        }
        ready(address);
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = orphaned.notified() => {}
        }
        end.send_replace(());
        let finished = tokio::time::timeout(GRACE, end.closed()).await.is_ok();
        if !(is_quiet && finished) {
            log("info", "stopped", json!({ "finished_every_request": finished }));
        }
        Ok(())
    });
    runtime.shutdown_background();
    served
}

fn keep_up(gate: &Gate) -> gate::Result<()> {
    gate.keep_within_bounds()?;
    gate.remind_of_credentials()?.iter().for_each(|warning| log("warn", warning, json!({})));
    Ok(())
}
