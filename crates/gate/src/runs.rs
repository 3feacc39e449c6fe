//! A run's record. The run is its notice: actions whose origin names the run are added to it.

use consent::Meter;
use ledger::{Event, GrantId, Notice, NoticeBody, NoticeId};

use crate::{Caller, Denial, Error, FullNotice, Gate, Message, Result, notices, redact};

fn run_of(caller: &Caller) -> Result<&str> {
    caller.origin.run.as_deref().ok_or_else(|| Error::invalid("the caller is in no run"))
}

fn notice_of(book: &ledger::Book<'_>, run: &str) -> Result<Notice> {
    book.notice_of_run(run)?.ok_or_else(|| Error::missing(format!("run {run}")))
}

impl Gate {
    /// The stops that bear on a run: this ledger's, and those of the server in `SAYSO_SERVER`.
    pub fn stops_anywhere(&self) -> Result<Vec<ledger::StopRow>> {
        let on_server = if self.is_remote() { self.checkpoint().stops()? } else { Vec::new() };
        Ok([self.stops()?, on_server].concat())
    }

    /// Opens the notice of the run that `caller` names, whose id comes from [`crate::unique_id`]. A stop refuses it.
    pub fn start_run(&self, caller: &Caller, title: &str) -> Result<NoticeId, Denial> {
        let stops = self.stops_anywhere().map_err(Denial::unavailable)?;
        if let Some(row) = stops.iter().find(|row| row.stop.halts(&caller.job, &[])) {
            return Err(Denial::from(&row.stop));
        }
        let body = NoticeBody { title: redact::excerpt(title), origin: caller.origin.clone(), ..NoticeBody::default() };
        let started = self.write(|book| {
            let id = book.open_notice(&caller.job, Some(run_of(caller)?), &body)?;
            book.log(Some(&caller.job), Some(run_of(caller)?), &Event::new("run", &body.title, [id]))?;
            Ok(id)
        });
        started.map_err(Denial::unavailable)
    }

    /// Adds money spent to the run's notice, and to a grant's limits. [`Gate::standing`] shows what is left.
    pub fn spend(&self, caller: &Caller, grant: Option<GrantId>, micros: u64) -> Result<()> {
        if let Some(grant) = grant.filter(|_| self.is_remote()) {
            let too_much = |_| Error::invalid("that is more than a server takes in one charge");
            self.checkpoint().answer(Message::Spend(caller.clone(), grant, micros.try_into().map_err(too_much)?))?;
            return self.spend(caller, None, micros);
        }
        self.write(|book| {
            let Notice { id, mut body, .. } = notice_of(book, run_of(caller)?)?;
            body.spend_micros = Some(body.spend_micros.unwrap_or(0).saturating_add(micros));
            book.update_notice(id, &body)?;
            Ok(grant.map_or(Ok(()), |grant| book.charge(grant, Meter::Spend, micros, Some(caller.run_key())))?)
        })
    }

    /// Changes a run's notice while it goes on, such as to name a credential that it used.
    pub fn note_run(&self, run: &str, change: impl FnOnce(&mut NoticeBody)) -> Result<()> {
        self.write(|book| {
            let Notice { id, mut body, .. } = notice_of(book, run)?;
            change(&mut body);
            body.remarks = body.remarks.iter().map(|remark| redact::excerpt(remark)).collect();
            Ok(book.update_notice(id, &body)?)
        })
    }

    /// Whether a run has started, and its notice has not been closed.
    pub fn is_running(&self, run: &str) -> Result<bool> {
        self.read(|book| Ok(book.notice_of_run(run)?.is_some_and(|notice| notice.closed_at.is_none())))
    }

    /// Closes a run's notice and queues it for the owner. The status is `None` when the supervisor died.
    pub fn end_run(&self, run: &str, exit_status: Option<i32>) -> Result<FullNotice> {
        self.write(|book| {
            let Notice { id, job, body, closed_at, .. } = notice_of(book, run)?;
            let items = book.items(id)?;
            if closed_at.is_none() {
                let body = notices::counted(
                    book,
                    &job,
                    NoticeBody { exit_status, ..body },
                    items.iter().map(|item| &item.body),
                );
                book.close_notice(id, &body?)?;
            }
            Ok(FullNotice { notice: notice_of(book, run)?, items })
        })
    }
}
