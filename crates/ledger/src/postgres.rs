//! PostgreSQL, for several servers at once. A lock on the owner does the work of SQLite's lock on the file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use postgres::error::SqlState;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{ToSql, Type};
use postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::postgres_address::Address;
use crate::sql::{Access, Commit, Database, MIGRATIONS, Row, Session, Value};
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(4);
const MOST_IDLE: usize = 16;

/// Whatever the database's own defaults: commits are durable, and a stalled server cannot keep an owner locked.
const SETTINGS: &str = "SET lock_timeout = '4s'; SET statement_timeout = '10s'; \
    SET idle_in_transaction_session_timeout = '10s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    settings: String,
    idle: Mutex<Vec<Connection>>,
}

struct Connection {
    client: Client,
    prepared: HashMap<String, Statement>,
}

impl Postgres {
    pub(crate) fn connect(url: &str) -> Result<Self> {
        let Address { mut config, tls, schema } = Address::parse(url)?;
        let patience = config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        config.connect_timeout(patience).tcp_user_timeout(PATIENCE).keepalives_idle(PATIENCE);
        let mut database = Self { tls, config, settings: SETTINGS.into(), idle: Mutex::default() };
        let mut connection = database.dial()?;
        // Release 0.1 made its tables wherever the search path led, and there they stay.
        let is_in_path = connection.client.query_one("SELECT to_regclass('sayso_migrations') IS NOT NULL", &[])?.get(0);
        let schema = schema.or_else(|| if is_in_path { None } else { Some("sayso".into()) });
        if let Some(schema) = &schema {
            database.settings += &format!("; SET search_path = \"{schema}\"");
            connection.client.batch_execute(&database.settings)?;
        }
        migrate(&mut connection.client, schema.as_deref())?;
        database.idle().push(connection);
        Ok(database)
    }

    fn dial(&self) -> Result<Connection> {
        let mut client = self.config.connect(self.tls.clone())?;
        client.batch_execute(&self.settings)?;
        Ok(Connection { client, prepared: HashMap::new() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn started(&self, begin: &str) -> Result<Connection> {
        // After the database restarts, every idle connection is dead.
        loop {
            let Some(mut connection) = self.idle().pop() else { break };
            if connection.client.batch_execute(begin).is_ok() {
                return Ok(connection);
            }
        }
        let mut connection = self.dial()?;
        connection.client.batch_execute(begin)?;
        Ok(connection)
    }
}

fn migrate(client: &mut Client, schema: Option<&str>) -> Result<()> {
    let version = "SELECT count(*) FROM sayso_migrations";
    if client.query_one(version, &[]).is_ok_and(|row| row.get::<_, i64>(0) as usize == MIGRATIONS.len()) {
        return Ok(());
    }
    let mut change = client.transaction()?;
    // A large table takes long to index, and other servers wait for that.
    change.batch_execute(
        "SET LOCAL lock_timeout = '5min'; SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock(7296, 0)",
    )?;
    if let Some(schema) = schema
        && change.query_opt("SELECT 1 FROM pg_namespace WHERE nspname = $1", &[&schema])?.is_none()
    {
        change.batch_execute(&format!("CREATE SCHEMA \"{schema}\"")).map_err(|cause| {
            let cause = cause.as_db_error().map_or("no reason was given", |error| error.message());
            Error::Other(format!("its schema {schema} cannot be made: {cause}; make it, or name another with ?schema="))
        })?;
    }
    change.batch_execute("CREATE TABLE IF NOT EXISTS sayso_migrations (at TIMESTAMPTZ)")?;
    let applied = change.query_one(version, &[])?.get::<_, i64>(0) as usize;
    for migration in MIGRATIONS.get(applied..).ok_or(Error::TooNew)? {
        // With a key of the id alone, the planner may find one owner's newest rows by walking back through everyone's.
        let identity = "BIGINT GENERATED ALWAYS AS IDENTITY, PRIMARY KEY (owner, id)";
        change.batch_execute(&migration.replace(" WITHOUT ROWID", "").replace("INTEGER PRIMARY KEY", identity))?;
        change.batch_execute("INSERT INTO sayso_migrations VALUES (now())")?;
    }
    Ok(change.commit()?)
}

impl Database for Postgres {
    fn begin(&self, access: Access, owner: &str) -> Result<Box<dyn Session + '_>> {
        let connection = self.started(match access {
            Access::Read => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            // Each query must see what was committed while this one waited for the lock.
            Access::Write | Access::Record => "BEGIN ISOLATION LEVEL READ COMMITTED",
        })?;
        let open = Open { connection, failed: false };
        let transaction = Transaction { database: self, open: RefCell::new(Some(open)) };
        if access != Access::Read {
            let lock = "SELECT $1 FROM pg_advisory_xact_lock(hashtextextended($1, 0))";
            transaction.run(lock, &[owner.into()], &mut |_| Ok(()))?;
        }
        Ok(Box::new(transaction))
    }

    /// PostgreSQL looks after its own files.
    fn check(&self) -> Result<()> {
        self.begin(Access::Read, "")?.commit()
    }
}

struct Open {
    connection: Connection,
    /// After any error, `COMMIT` would roll back and report success.
    failed: bool,
}

struct Transaction<'a> {
    database: &'a Postgres,
    open: RefCell<Option<Open>>,
}

impl Connection {
    fn run(&mut self, sql: &str, values: &[Value]) -> Result<(Vec<Row>, u64)> {
        let statement = match self.prepared.get(sql) {
            Some(statement) => statement.clone(),
            None => {
                let kind = |value: &Value| if matches!(value, Value::Text(_)) { Type::TEXT } else { Type::INT8 };
                let statement = self.client.prepare_typed(sql, &values.iter().map(kind).collect::<Vec<_>>())?;
                self.prepared.entry(sql.to_owned()).or_insert(statement).clone()
            }
        };
        let parameters = values.iter().map(|value| -> Box<dyn ToSql + Sync> {
            match value {
                Value::Integer(integer) => Box::new(*integer),
                // The one character that PostgreSQL cannot store.
                Value::Text(text) => Box::new(text.as_ref().map(|text| text.replace('\0', "\u{fffd}"))),
            }
        });
        let (mut found, mut rows) = (Vec::new(), self.client.query_raw(&statement, parameters)?);
        while let Some(row) = rows.next()? {
            let columns = row.columns().iter().enumerate().map(|(at, column)| match *column.type_() {
                Type::INT8 => row.try_get(at).map(Value::Integer),
                Type::INT4 => row.try_get(at).map(|small: Option<i32>| Value::Integer(small.map(i64::from))),
                _ => row.try_get(at).map(|text: Option<String>| Value::Text(text.map(Into::into))),
            });
            found.push(columns.collect::<Result<Vec<_>, _>>()?.into());
        }
        Ok((found, rows.rows_affected().unwrap_or(0)))
    }
}

impl Transaction<'_> {
    fn end(&self, how: &str) -> Result<()> {
        let Some(Open { mut connection, .. }) = self.open.take() else { return Ok(()) };
        connection.client.batch_execute(how)?;
        let mut idle = self.database.idle();
        if idle.len() < MOST_IDLE {
            idle.push(connection);
        }
        Ok(())
    }
}

impl Session for Transaction<'_> {
    fn run(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<u64> {
        let (rows, changed) = match self.open.borrow_mut().as_mut() {
            Some(open) => open.connection.run(sql, values).inspect_err(|_| open.failed = true)?,
            None => return Err(Error::Other("the transaction has ended".into())),
        };
        rows.into_iter().try_for_each(each).map(|()| changed)
    }

    fn insert(&self, sql: &str, values: &[Value]) -> Result<i64> {
        let mut id = 0;
        self.run(&format!("{sql} RETURNING id"), values, &mut |mut row| row.integer().map(|given| id = given))?;
        Ok(id)
    }
}

impl Commit for Transaction<'_> {
    fn commit(self: Box<Self>) -> Result<()> {
        if self.open.borrow().as_ref().is_none_or(|open| open.failed) {
            return Err(Error::Other("a query failed, so nothing was committed".into()));
        }
        self.end("COMMIT")
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        // A connection that cannot roll back is closed, which does the same.
        let _ = self.end("ROLLBACK");
    }
}

impl From<postgres::Error> for Error {
    fn from(error: postgres::Error) -> Self {
        match (error.code(), std::error::Error::source(&error)) {
            (Some(&SqlState::LOCK_NOT_AVAILABLE), _) => Self::Locked,
            (Some(&SqlState::DISK_FULL), _) => Self::Full,
            (_, Some(cause)) => Self::Other(format!("PostgreSQL: {error}: {cause}")),
            (_, None) => Self::Other(format!("PostgreSQL: {error}")),
        }
    }
}
