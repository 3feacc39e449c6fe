//! From the outbox to each channel's queue, and from there to the channel.

use std::thread;
use std::time::Duration;

use consent::Time;
use gate::{Gate, Result, text, time};
use ledger::{Batch, Book, ChannelState, Failure};
use serde::Serialize;

use crate::channels::{SECONDS_TO_SEND, TurnedDown};
use crate::message::{Notification, Subjects};
use crate::{Channel, inbox_address};

const MOST_FOLDED: u64 = 500;
/// What arrives this soon after a message waits for the next one.
const PAUSE: Time = 30;
const FIRST_RETRY: Time = 5;
const LONGEST_RETRY: Time = 5 * 60;
const LEASE: Time = SECONDS_TO_SEND.cast_signed() + 10;

#[derive(Serialize)]
pub struct Health {
    pub name: String,
    pub waiting: u64,
    pub delivered_at: Option<Time>,
    pub failure: Option<Failure>,
}

enum Turn {
    Idle,
    /// Another process is sending.
    Taken,
    Send(Box<Notification>),
}

impl Health {
    /// A sentence, if the channel is failing.
    pub fn trouble(&self) -> Option<String> {
        let Failure { since, cause, .. } = self.failure.as_ref()?;
        let (name, age) = (&self.name, time::span(time::now() - since));
        let kept = if self.waiting > 0 { format!(" It keeps {} to send.", self.waiting) } else { String::new() };
        Some(format!("The channel {name} has been failing for {age}: {cause}.{kept}"))
    }
}

pub fn health(gate: &Gate, channels: &[Channel]) -> Result<Vec<Health>> {
    gate.read(|book| {
        let of = |Channel { name, .. }: &Channel| {
            let ChannelState { delivered_at, failure, .. } = book.channel(name)?;
            Ok(Health { name: name.clone(), waiting: book.count_deliveries(name)?, delivered_at, failure })
        };
        channels.iter().map(of).collect()
    })
}

/// A sentence on each channel that is failing, or on why none can be used.
pub fn troubles(gate: &Gate) -> Vec<String> {
    match Channel::all(gate.home()).and_then(|channels| Ok(health(gate, &channels)?)) {
        Ok(health) => health.iter().filter_map(Health::trouble).collect(),
        Err(fault) => vec![format!("Nothing is sent to you, because of {fault:#}")],
    }
}

/// Sends each channel a test message, and gives each one's fault.
pub fn test(gate: &Gate, channels: &[Channel]) -> Result<Vec<Option<String>>> {
    each(channels, |channel| {
        let fault = fault_of(channel.kind.send(&Notification::trial(inbox_address(gate.home())), &gate.home().config));
        gate.write(|book| {
            book.forget_backlog(book.now() - time::DAY)?;
            let mut state = book.channel(&channel.name)?;
            note(&mut state, fault.clone(), book.now());
            Ok(book.set_channel(&channel.name, &ChannelState { resting_until: 0, ..state })?)
        })?;
        Ok(fault)
    })
}

/// Sends all that waits, now, and returns when each channel has taken it or has failed.
pub fn flush(gate: &Gate, channels: &[Channel]) -> Result<()> {
    hand_over(gate, channels)?;
    let drain = |channel: &Channel| loop {
        match gate.write(|book| take_turn(gate, book, channel))? {
            Turn::Idle => return Ok(()),
            Turn::Taken => thread::sleep(Duration::from_millis(100)),
            Turn::Send(message) if deliver(gate, channel, &message)? => {}
            Turn::Send(_) => return Ok(()),
        }
    };
    each(channels, drain).map(drop)
}

/// Sends one message to each channel that has rested enough.
pub(crate) fn send_what_is_due(gate: &Gate, channels: &[Channel]) -> Result<()> {
    hand_over(gate, channels)?;
    let send_one = |channel: &Channel| {
        let (resting_until, now) = (gate.read(|book| Ok(book.channel(&channel.name)?))?.resting_until, time::now());
        if !is_before(now, resting_until, LONGEST_RETRY)
            && let Turn::Send(message) = gate.write(|book| take_turn(gate, book, channel))?
        {
            deliver(gate, channel, &message)?;
        }
        Ok(())
    };
    each(channels, send_one).map(drop)
}

pub(crate) fn has_work(gate: &Gate, channels: &[Channel]) -> Result<bool> {
    gate.read(|book| {
        let mut waiting = book.peek_outbox(1)?;
        for channel in channels {
            waiting.extend(book.deliveries(&channel.name, 1)?);
        }
        Ok(!channels.is_empty() && !waiting.is_empty())
    })
}

/// A time further off than any that is ever set comes from a clock that has since stepped back.
fn is_before(now: Time, until: Time, longest: Time) -> bool {
    (1..=longest).contains(&until.saturating_sub(now))
}

/// Side by side, so that a channel that hangs delays no other's message.
fn each<T: Send>(channels: &[Channel], work: impl Fn(&Channel) -> Result<T> + Sync) -> Result<Vec<T>> {
    thread::scope(|scope| {
        let threads: Vec<_> = channels.iter().map(|channel| scope.spawn(|| work(channel))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}

/// In short transactions, since a hook may be waiting for the ledger.
fn hand_over(gate: &Gate, channels: &[Channel]) -> Result<()> {
    let names: Vec<_> = channels.iter().map(|channel| channel.name.as_str()).collect();
    while !names.is_empty() && !gate.read(|book| Ok(book.peek_outbox(1)?))?.is_empty() {
        gate.write(|book| {
            book.forget_backlog(book.now() - time::DAY)?;
            for subject in book.peek_outbox(100)? {
                let is_quiet = Subjects::load(book, std::slice::from_ref(&subject))?.is_empty();
                book.hand_over(&subject, if is_quiet { &[] } else { &names })?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Fixes the channel's next message, and keeps other processes and machines from sending it too.
fn take_turn(gate: &Gate, book: &Book<'_>, Channel { name, .. }: &Channel) -> Result<Turn> {
    let mut state = book.channel(name)?;
    if is_before(book.now(), state.taken_until, LEASE) {
        return Ok(Turn::Taken);
    }
    loop {
        let batch = match state.batch.take() {
            Some(batch) => batch,
            None => batch_of(book.deliveries(name, MOST_FOLDED)?),
        };
        if batch.subjects.is_empty() {
            return Ok(Turn::Idle);
        }
        let subjects = Subjects::load(book, &batch.subjects)?;
        if !subjects.is_empty() {
            let message = Notification::new(batch.id.clone(), subjects, inbox_address(gate.home()));
            book.set_channel(name, &ChannelState { batch: Some(batch), taken_until: book.now() + LEASE, ..state })?;
            return Ok(Turn::Send(Box::new(message)));
        }
        batch.subjects.iter().try_for_each(|subject| book.remove_delivery(name, subject))?;
        book.set_channel(name, &state)?;
    }
}

fn batch_of(subjects: Vec<String>) -> Batch {
    Batch { id: format!("msg_{}", gate::unique_id()), subjects }
}

/// Returns whether to go on sending. A message that is turned down is halved until it holds one thing, and that is then
/// only named, so that nothing in it can block the channel.
fn deliver(gate: &Gate, channel: &Channel, message: &Notification) -> Result<bool> {
    let send = |message: &Notification| channel.kind.send(message, &gate.home().config);
    let sent = send(message);
    let is_turned_down = sent.as_ref().is_err_and(anyhow::Error::is::<TurnedDown>);
    let fault = fault_of(if is_turned_down && message.count() == 1 { send(&message.shortened()) } else { sent });
    gate.write(|book| {
        let mut state = book.channel(&channel.name)?;
        if let Some(Batch { mut subjects, .. }) = state.batch.take_if(|_| is_turned_down && message.count() > 1) {
            subjects.truncate(subjects.len().div_ceil(2));
            book.set_channel(
                &channel.name,
                &ChannelState { batch: Some(batch_of(subjects)), taken_until: 0, ..state },
            )?;
            return Ok(true);
        }
        if let Some(batch) = state.batch.take_if(|batch| fault.is_none() && batch.id == message.id) {
            batch.subjects.iter().try_for_each(|subject| book.remove_delivery(&channel.name, subject))?;
        }
        note(&mut state, fault.clone(), book.now());
        book.set_channel(&channel.name, &ChannelState { taken_until: 0, ..state })?;
        Ok(fault.is_none())
    })
}

fn fault_of(sent: anyhow::Result<()>) -> Option<String> {
    sent.err().map(|fault| text::line(&gate::redact(&format!("{fault:#}")), 300))
}

fn note(state: &mut ChannelState, fault: Option<String>, now: Time) {
    let (since, attempts) = state.failure.take().map_or((now, 0), |earlier| (earlier.since, earlier.attempts));
    match fault {
        None => (state.delivered_at, state.resting_until) = (Some(now), now + PAUSE),
        Some(cause) => {
            state.resting_until = now + (FIRST_RETRY << attempts.min(10)).min(LONGEST_RETRY);
            state.failure = Some(Failure { since, attempts: attempts.saturating_add(1), cause });
        }
    }
}
