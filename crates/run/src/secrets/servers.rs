//! The databases and queues that variables name.

use super::shape;
use super::syntax::{self, Assignment};

/// A database, a queue or the like.
pub(crate) struct Server {
    /// The variable that names it.
    pub(crate) name: String,
    pub(crate) host: String,
    pub(crate) port: u16,
}

/// By how a scheme or the name of a variable begins.
const USUAL_PORTS: [(&str, u16); 9] = [
    ("postgres", 5432),
    ("pg", 5432),
    ("mysql", 3306),
    ("mariadb", 3306),
    ("redis", 6379),
    ("mongo", 27017),
    ("amqp", 5672),
    ("sqlserver", 1433),
    ("nats", 4222),
];

/// Words in the names of stores that speak HTTP. Any other web address on this machine is taken for the application's own.
const WEB_STORES: &str = "DATABASE DB SUPABASE ELASTIC ELASTICSEARCH OPENSEARCH MEILI MEILISEARCH TYPESENSE QDRANT CHROMA \
    WEAVIATE CLICKHOUSE COUCHDB DYNAMODB INFLUXDB MINIO S3";

fn is_local_store(name: &str, value: &str) -> bool {
    name.split('_').any(|word| WEB_STORES.split_whitespace().any(|store| store == word))
        && shape::addresses(value).iter().all(shape::is_local)
}

/// From addresses, and from pairs such as `DB_HOST` and `DB_PORT`.
pub(crate) fn servers(variables: &[(&str, &str)]) -> Vec<Server> {
    let usual = |kind: &str| {
        USUAL_PORTS.iter().find(|(start, _)| kind.to_lowercase().starts_with(start)).map(|(_, port)| *port)
    };
    let server = |&(name, value): &(&str, &str)| {
        let (host, port) = match (value.split_once("://"), name.strip_suffix("HOST")) {
            (Some(("http" | "https" | "ws" | "wss", _)), _) if !is_local_store(name, value) => return None,
            (Some((scheme, _)), _) => {
                let address = shape::addresses(value).first()?.host;
                let (host, port) = address.rsplit_once(':').unwrap_or((address, ""));
                (host, port.parse().ok().or(usual(scheme.trim_start_matches("jdbc:")))?)
            }
            // A bare `HOST` is the application's own.
            (None, Some(kind)) if !kind.is_empty() => {
                let port = variables.iter().find(|(other, _)| other.strip_suffix("PORT") == Some(kind));
                (value, port.and_then(|(_, port)| port.parse().ok()).or(usual(kind))?)
            }
            _ => return None,
        };
        let host = if effects::http::is_local(host.trim_matches(['[', ']'])) { "localhost" } else { host };
        (!host.is_empty() && !host.contains(['$', '/'])).then(|| Server { name: name.into(), host: host.into(), port })
    };
    variables.iter().filter_map(server).collect()
}

/// Those of a `.env` file, but for lines that are commented out.
pub(super) fn in_dotenv(text: &str) -> Vec<Server> {
    let is_live = |one: &Assignment<'_>| !text[..one.value.start].rsplit('\n').next().unwrap_or_default().contains('#');
    let live = syntax::settings(text).into_iter().filter(is_live);
    servers(&live.map(|one| (one.name, &text[one.value])).collect::<Vec<_>>())
}
