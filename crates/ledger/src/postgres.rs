//! PostgreSQL, for several servers at once. A lock on the owner does the work of SQLite's lock on the file.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::flush::Unflushed;
use crate::postgres_address::Address;
use crate::postgres_pipeline::{Connection, Request};
use crate::sql::{Access, Bulk, Database, Ids, Locked, Output, Row, Session, Value};
use crate::{Error, Result, migrate};

const PATIENCE: Duration = Duration::from_secs(4);
const MOST_IDLE: usize = 16;

/// Whatever the database's own defaults: commits are durable, and a stalled server cannot keep an owner locked.
const SETTINGS: &str = "SET lock_timeout = '4s'; SET statement_timeout = '10s'; \
    SET idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

/// Each query must see what was committed while this one waited for a lock.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
/// A check's queries each have one right plan, by an index, whatever the size of its batch or of a young table.
/// Many owners share its transaction, so it soon gives up on a row that another program has locked.
const FOR_CHECKS: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
    SET enable_bitmapscan = off; SET jit = off; SET lock_timeout = '500ms'";

/// Events' ids are not committed in order. Writers share this lock while they draw theirs, so that a reader who has
/// had it alone knows that no earlier id is still to come.
const WHILE_ADDING_EVENTS: &str = "SELECT 1 FROM pg_advisory_xact_lock_shared(7296, 1)";
const AWAIT_EVENTS: &str = "SAVEPOINT brief; SELECT pg_advisory_xact_lock(7296, 1); ROLLBACK TO brief";

type Idle = Arc<Mutex<Vec<Connection>>>;

pub(crate) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    settings: String,
    idle: Idle,
    /// Those that have the settings [`FOR_CHECKS`].
    idle_for_checks: Idle,
}

fn locked(idle: &Idle) -> MutexGuard<'_, Vec<Connection>> {
    idle.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Postgres {
    pub(crate) fn connect(url: &str) -> Result<Self> {
        let Address { mut config, tls, schema } = Address::parse(url)?;
        let patience = config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        config.connect_timeout(patience).tcp_user_timeout(PATIENCE).keepalives_idle(PATIENCE);
        let mut database =
            Self { tls, config, settings: SETTINGS.into(), idle: Idle::default(), idle_for_checks: Idle::default() };
        let (setup, _) = database.start(&[Request::Script(BEGIN)])?;
        // Release 0.1 made its tables wherever the search path led, and there they stay.
        let is_in_path = setup.format()? > 0;
        let schema = schema.or_else(|| if is_in_path { None } else { Some("sayso".into()) });
        if let Some(schema) = &schema {
            database.settings += &format!("; SET search_path = \"{schema}\"");
            setup.script(&database.settings)?;
        }
        if setup.format()? != migrate::FORMAT {
            setup.migrate(schema.as_deref())?;
        }
        setup.commit(&[])?.flush().map(|()| database)
    }

    fn start(&self, opening: &[Request]) -> Result<(Box<Transaction>, Output)> {
        self.start_on(&self.idle, "", opening)
    }

    /// With the output of the last request. Each connection in `idle` has had `more_settings`.
    fn start_on(&self, idle: &Idle, more_settings: &str, opening: &[Request]) -> Result<(Box<Transaction>, Output)> {
        loop {
            let known = locked(idle).pop();
            let was_idle = known.is_some();
            let connection = known.map_or_else(|| self.dial(more_settings), Ok)?;
            let transaction = Box::new(Transaction { idle: idle.clone(), connection: Some(connection).into() });
            match transaction.send(opening) {
                // After the database restarts, every idle connection is dead.
                Err(Error::Other(_)) if was_idle => drop(transaction.connection.take()),
                opened => return Ok((transaction, opened?.pop().unwrap_or_default())),
            }
        }
    }

    fn dial(&self, more_settings: &str) -> Result<Connection> {
        let mut connection = Connection::dial(&self.config, self.tls.clone())?;
        connection.send(&[Request::Script(&format!("{}; {more_settings}", self.settings))]).map(|_| connection)
    }
}

impl Database for Postgres {
    fn begin(&self, access: Access, owner: &str) -> Result<Box<dyn Session>> {
        let lock = Request::One("SELECT 1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))", &[owner.into()]);
        let (transaction, _) = match access {
            Access::Read => self.start(&[Request::Script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")]),
            Access::Write | Access::Record | Access::Lazy => self.start(&[Request::Script(BEGIN), lock]),
        }?;
        Ok(transaction)
    }

    fn begin_shared(&self, owners: &[&str]) -> Result<(Box<dyn Session>, Locked)> {
        let mut sets: Vec<_> = owners.iter().map(|&owner| vec![owner.into()]).collect();
        sets.dedup();
        let lock = Bulk { sql: "SELECT $1 WHERE pg_try_advisory_xact_lock(hashtextextended($1, 0))", sets };
        let opening = [Request::Script(BEGIN), Request::Bulk(&lock)];
        let (transaction, mut got) =
            self.start_on(&self.idle_for_checks, FOR_CHECKS, &opening[..if owners.is_empty() { 1 } else { 2 }])?;
        let owners = got.rows.iter_mut().map(|row| row.integer().and_then(|_| row.text()));
        Ok((transaction, Locked::Only(owners.collect::<Result<_>>()?)))
    }

    fn has_one_writer(&self) -> bool {
        false
    }

    /// PostgreSQL looks after its own files.
    fn check(&self) -> Result<()> {
        self.begin(Access::Read, "")?.commit(&[])?.flush()
    }
}

struct Transaction {
    idle: Idle,
    /// `None` once it has ended.
    connection: RefCell<Option<Connection>>,
}

impl Transaction {
    fn send(&self, requests: &[Request]) -> Result<Vec<Output>> {
        let mut connection = self.connection.borrow_mut();
        connection.as_mut().ok_or_else(|| Error::Other("the transaction has ended".into()))?.send(requests)
    }

    fn end(&self, requests: &[Request]) -> Result<()> {
        self.send(requests)?;
        let (connection, mut idle) = (self.connection.take(), locked(&self.idle));
        if idle.len() < MOST_IDLE {
            idle.extend(connection);
        }
        Ok(())
    }

    fn number(&self, sql: &str, values: &[Value]) -> Result<u64> {
        self.run(sql, values)?.rows.first_mut().map_or(Ok(0), Row::count)
    }

    /// That of the ledger on the search path, or 0.
    fn format(&self) -> Result<usize> {
        let tables = "SELECT count(*) FROM pg_tables \
            WHERE tablename = 'sayso_migrations' AND schemaname = ANY (current_schemas(false))";
        let is_there = self.number(tables, &[])? > 0;
        Ok(if is_there { self.number("SELECT count(*) FROM sayso_migrations", &[])? as usize } else { 0 })
    }

    fn migrate(&self, schema: Option<&str>) -> Result<()> {
        // Only a new transaction is sure to see what another server makes while this one waits.
        self.script(&format!("COMMIT; {BEGIN}"))?;
        // A large table takes long to index, and other servers wait for that.
        self.script(
            "SET LOCAL lock_timeout = '5min'; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(7296, 0)",
        )?;
        if let Some(schema) = schema
            && self.number("SELECT count(*) FROM pg_namespace WHERE nspname = $1", &[schema.into()])? == 0
        {
            self.script(&format!("CREATE SCHEMA \"{schema}\"")).map_err(|cause| {
                let cause = if let Error::Other(cause) = cause { cause } else { cause.to_string() };
                Error::Other(format!(
                    "its schema {schema} cannot be made: {cause}; make it, or name another with ?schema="
                ))
            })?;
        }
        self.script("CREATE TABLE IF NOT EXISTS sayso_migrations (at TIMESTAMPTZ)")?;
        let format = self.format()?;
        migrate::from(format, self, dialect)?;
        (format..migrate::FORMAT).try_for_each(|_| self.script("INSERT INTO sayso_migrations VALUES (now())"))
    }
}

fn dialect(script: &str) -> String {
    // With a key of the id alone, the planner may find one owner's newest rows by walking back through everyone's.
    let identity = "BIGINT GENERATED ALWAYS AS IDENTITY, PRIMARY KEY (owner, id)";
    script.replace(" WITHOUT ROWID", "").replace("INTEGER PRIMARY KEY", identity).replace("-- Only PostgreSQL: ", "")
}

impl Session for Transaction {
    fn script(&self, sql: &str) -> Result<()> {
        self.send(&[Request::Script(sql)]).map(drop)
    }

    fn run(&self, sql: &str, values: &[Value]) -> Result<Output> {
        Ok(self.send(&[Request::One(sql, values)])?.pop().unwrap_or_default())
    }

    fn run_bulk(&self, statements: &[Bulk]) -> Result<Vec<Vec<Row>>> {
        let outputs = self.send(&statements.iter().map(Request::Bulk).collect::<Vec<_>>())?;
        Ok(outputs.into_iter().map(|output| output.rows).collect())
    }

    fn new_ids(&self, tables: &[&str], count: usize) -> Result<Vec<Ids>> {
        let next = |table| format!("nextval((SELECT CAST(pg_get_serial_sequence('{table}', 'id') AS regclass)))");
        let columns = tables.iter().map(next).collect::<Vec<_>>().join(", ");
        let mut rows =
            self.run(&format!("SELECT {columns} FROM generate_series(1, $1)"), &[(count as u64).into()])?.rows;
        let column = |_| -> Result<Ids> {
            Ok(Box::new(rows.iter_mut().map(Row::integer).collect::<Result<Vec<_>>>()?.into_iter()))
        };
        tables.iter().map(column).collect()
    }

    fn await_events(&self) -> Result<()> {
        self.script(AWAIT_EVENTS)
    }

    fn commit(self: Box<Self>, last: &[Bulk]) -> Result<Unflushed<()>> {
        // After an error, `COMMIT` alone would roll back and report success, so something comes before it.
        let first = if last.is_empty() { Request::Script("SELECT 1") } else { Request::One(WHILE_ADDING_EVENTS, &[]) };
        let rows = last.iter().map(Request::Bulk);
        self.end(&[first].into_iter().chain(rows).chain([Request::Script("COMMIT")]).collect::<Vec<_>>())?;
        Ok(Unflushed::new((), None))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A connection that cannot roll back is closed, which does the same.
        let _ = self.end(&[Request::Script("ROLLBACK")]);
    }
}
