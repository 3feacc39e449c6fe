//! Logs and metrics. Neither holds a token, an argument or anything else that an agent wrote.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde_json::Value;

/// One JSON object on a line of standard error.
pub(crate) fn log(level: &str, message: &str, mut fields: Value) {
    (fields["time"], fields["level"], fields["message"]) = (gate::time::now().into(), level.into(), message.into());
    // A log that nobody reads must not stop the server.
    let _ = std::io::stderr().write_all(format!("{}\n", gate::text::printable(&fields.to_string())).as_bytes());
}

const CHECK_STATUSES: [&str; 6] = ["proceed", "held", "refused", "duplicate", "unknown", "observed"];
/// Callers choose their jobs' names, so later ones are counted together.
const MOST_JOBS: usize = 200;
const HTTP_STATUSES: [u16; 11] = [200, 400, 401, 403, 404, 405, 408, 409, 413, 429, 503];
const BUCKET_SECONDS: [f64; 7] = [0.0005, 0.002, 0.01, 0.05, 0.25, 1.0, 5.0];

#[derive(Default)]
pub(crate) struct Metrics {
    checks: [AtomicU64; CHECK_STATUSES.len()],
    jobs: Mutex<BTreeMap<String, [AtomicU64; CHECK_STATUSES.len()]>>,
    replies: [AtomicU64; HTTP_STATUSES.len()],
    /// The last is for what fits no bucket.
    durations: [AtomicU64; BUCKET_SECONDS.len() + 1],
    microseconds: AtomicU64,
    commits: AtomicU64,
    committed_calls: AtomicU64,
}

fn count<T: PartialEq>(counters: &[AtomicU64], names: &[T], name: &T) {
    if let Some((counter, _)) = counters.iter().zip(names).find(|(_, known)| *known == name) {
        counter.fetch_add(1, Relaxed);
    }
}

impl Metrics {
    pub(crate) fn checked(&self, job: &str, status: &str) {
        let mut jobs = self.jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let job = if jobs.len() < MOST_JOBS || jobs.contains_key(job) { job } else { "(other)" };
        count(jobs.entry(job.into()).or_default(), &CHECK_STATUSES, &status);
        count(&self.checks, &CHECK_STATUSES, &status);
    }

    pub(crate) fn replied(&self, status: u16, took: Duration) {
        count(&self.replies, &HTTP_STATUSES, &status);
        self.durations[BUCKET_SECONDS.partition_point(|&most| most < took.as_secs_f64())].fetch_add(1, Relaxed);
        self.microseconds.fetch_add(took.as_micros() as u64, Relaxed);
    }

    pub(crate) fn committed(&self, calls: usize) {
        self.commits.fetch_add(1, Relaxed);
        self.committed_calls.fetch_add(calls as u64, Relaxed);
    }

    /// In Prometheus's text format.
    pub(crate) fn text(&self) -> Result<String, std::fmt::Error> {
        let mut out = String::from("# TYPE sayso_checks_total counter\n");
        for (status, counter) in CHECK_STATUSES.iter().zip(&self.checks) {
            writeln!(out, "sayso_checks_total{{status=\"{status}\"}} {}", counter.load(Relaxed))?;
        }
        writeln!(out, "# TYPE sayso_job_checks_total counter")?;
        for (job, counters) in &*self.jobs.lock().unwrap_or_else(PoisonError::into_inner) {
            for (status, counter) in CHECK_STATUSES.iter().zip(counters) {
                writeln!(out, "sayso_job_checks_total{{job=\"{job}\",status=\"{status}\"}} {}", counter.load(Relaxed))?;
            }
        }
        writeln!(out, "# TYPE sayso_requests_total counter")?;
        for (status, counter) in HTTP_STATUSES.iter().zip(&self.replies) {
            writeln!(out, "sayso_requests_total{{status=\"{status}\"}} {}", counter.load(Relaxed))?;
        }
        writeln!(out, "# TYPE sayso_request_seconds histogram")?;
        let mut total = 0;
        for (most, counter) in BUCKET_SECONDS.iter().map(f64::to_string).chain(["+Inf".into()]).zip(&self.durations) {
            total += counter.load(Relaxed);
            writeln!(out, "sayso_request_seconds_bucket{{le=\"{most}\"}} {total}")?;
        }
        writeln!(out, "sayso_request_seconds_sum {}", self.microseconds.load(Relaxed) as f64 / 1e6)?;
        writeln!(out, "sayso_request_seconds_count {total}")?;
        for (name, counter) in [("commits", &self.commits), ("committed_calls", &self.committed_calls)] {
            writeln!(out, "# TYPE sayso_{name}_total counter\nsayso_{name}_total {}", counter.load(Relaxed))?;
        }
        Ok(out)
    }
}
