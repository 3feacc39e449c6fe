//! One connection to PostgreSQL, which sends several requests before it waits for any.

use std::borrow::Cow;
use std::collections::HashMap;
use std::pin::pin;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::sql::{Bulk, Output, Value};
use crate::{Error, Result};

const TIME_TO_LEAVE: Duration = Duration::from_millis(200);

pub(crate) enum Request<'a> {
    Script(&'a str),
    One(&'a str, &'a [Value<'a>]),
    Bulk(&'a Bulk<'a>),
}

pub(crate) struct Connection {
    client: Client,
    prepared: HashMap<String, Statement>,
    /// Last, so that it has the client's goodbye to send.
    socket: Socket,
}

/// It is read and written only while a request waits.
struct Socket {
    runtime: Runtime,
    task: JoinHandle<Result<(), tokio_postgres::Error>>,
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async { tokio::time::timeout(TIME_TO_LEAVE, &mut self.task).await });
    }
}

type Parameter<'a> = (Type, Box<dyn ToSql + Sync + 'a>);

enum Ready<'a> {
    Script(&'a str),
    Query(Statement, Vec<Parameter<'a>>),
}

fn integer(value: &Value) -> Option<i64> {
    if let Value::Integer(integer) = value { *integer } else { None }
}

fn text<'a>(value: &'a Value) -> Option<Cow<'a, str>> {
    let Value::Text(Some(text)) = value else { return None };
    // The one character that PostgreSQL cannot store.
    Some(if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { Cow::Borrowed(text) })
}

fn parameter<'a>(value: &'a Value) -> Parameter<'a> {
    match value {
        Value::Integer(integer) => (Type::INT8, Box::new(integer)),
        Value::Text(_) => (Type::TEXT, Box::new(text(value))),
    }
}

/// The statement for all of its sets at once, which it takes as one array for each value.
fn for_arrays<'a>(Bulk { sql, sets }: &'a Bulk) -> (String, Vec<Parameter<'a>>) {
    let array = |(at, first): (usize, &Value)| -> Parameter<'a> {
        let column = sets.iter().map(|set| &set[at]);
        match first {
            Value::Integer(_) => (Type::INT8_ARRAY, Box::new(column.map(integer).collect::<Vec<_>>())),
            Value::Text(_) => (Type::TEXT_ARRAY, Box::new(column.map(text).collect::<Vec<_>>())),
        }
    };
    let arrays: Vec<_> = sets.iter().take(1).flatten().enumerate().map(array).collect();
    let list = |prefix| (1..=arrays.len()).map(|number| format!("{prefix}{number}")).collect::<Vec<_>>().join(", ");
    let (sql, each) = (sql.replace('$', "k.v"), format!("unnest({}) WITH ORDINALITY k({}, n)", list("$"), list("v")));
    let sql = match sql.split_once(" VALUES (").and_then(|(head, rest)| Some((head, rest.split_once(')')?))) {
        Some((head, (values, tail))) => format!("{head} OVERRIDING SYSTEM VALUE SELECT {values} FROM {each}{tail}"),
        // The offset keeps the planner from making a join of it, which could read a whole table.
        None => format!("SELECT k.n - 1, q.* FROM {each}, LATERAL (SELECT * FROM ({sql}) AS found OFFSET 0) AS q"),
    };
    (sql, arrays)
}

impl Connection {
    pub(crate) fn dial(config: &Config, tls: MakeRustlsConnect) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Error::Other(format!("PostgreSQL: {cause}")))?;
        let (client, socket) = runtime.block_on(config.connect(tls))?;
        Ok(Self { client, prepared: HashMap::new(), socket: Socket { task: runtime.spawn(socket), runtime } })
    }

    fn prepare<'a>(&mut self, request: &'a Request) -> Result<Ready<'a>> {
        let (sql, parameters) = match request {
            Request::Script(sql) => return Ok(Ready::Script(sql)),
            Request::One(sql, values) => ((*sql).to_owned(), values.iter().map(parameter).collect()),
            Request::Bulk(bulk) => for_arrays(bulk),
        };
        if let Some(statement) = self.prepared.get(&sql) {
            return Ok(Ready::Query(statement.clone(), parameters));
        }
        let types: Vec<_> = parameters.iter().map(|(kind, _)| kind.clone()).collect();
        let statement = self.socket.runtime.block_on(self.client.prepare_typed(&sql, &types))?;
        Ok(Ready::Query(self.prepared.entry(sql).or_insert(statement).clone(), parameters))
    }

    /// One round trip, once each statement has been prepared. Nothing is sent after a request that cannot be.
    pub(crate) fn send(&mut self, requests: &[Request]) -> Result<Vec<Output>> {
        let ready = requests.iter().map(|request| self.prepare(request)).collect::<Result<Vec<_>>>()?;
        self.socket.runtime.block_on(try_join_all(ready.iter().map(|ready| self.answer(ready))))
    }

    async fn answer(&self, ready: &Ready<'_>) -> Result<Output> {
        let (statement, parameters) = match ready {
            Ready::Script(sql) => return Ok(self.client.batch_execute(sql).await.map(|()| Output::default())?),
            Ready::Query(statement, parameters) => (statement, parameters.iter().map(|(_, value)| &**value)),
        };
        let (mut rows, mut stream) = (Vec::new(), pin!(self.client.query_raw(statement, parameters).await?));
        while let Some(row) = stream.try_next().await? {
            let columns = row.columns().iter().enumerate().map(|(at, column)| match *column.type_() {
                Type::INT8 => row.try_get(at).map(Value::Integer),
                Type::INT4 => row.try_get(at).map(|small: Option<i32>| Value::Integer(small.map(i64::from))),
                _ => row.try_get(at).map(|text: Option<String>| Value::Text(text.map(Into::into))),
            });
            rows.push(columns.collect::<Result<Vec<_>, _>>()?.into());
        }
        Ok(Output { rows, changed: stream.rows_affected().unwrap_or(0) })
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match (error.code(), std::error::Error::source(&error)) {
            (Some(&SqlState::LOCK_NOT_AVAILABLE), _) => Self::Locked,
            (Some(&SqlState::DISK_FULL), _) => Self::Full,
            (_, Some(cause)) => Self::Other(format!("PostgreSQL: {error}: {cause}")),
            (_, None) => Self::Other(format!("PostgreSQL: {error}")),
        }
    }
}
