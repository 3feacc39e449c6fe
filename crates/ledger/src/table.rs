//! The tables whose new rows a transaction holds back.

#[derive(Clone, Copy)]
pub(crate) enum Table {
    Notices,
    Items,
    Readings,
    Meters,
    Attempts,
    /// Written only as the transaction commits, since readers wait from then on.
    Events,
}

impl Table {
    pub(crate) const ALL: [Self; 6] =
        [Self::Notices, Self::Items, Self::Readings, Self::Meters, Self::Attempts, Self::Events];

    pub(crate) fn insert(self) -> &'static str {
        match self {
            Self::Notices => {
                "INSERT INTO notices (owner, id, job, run, body, created_at, closed_at, previous) \
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
            }
            Self::Items => "INSERT INTO items (owner, id, notice, body) VALUES ($1, $2, $3, $4)",
            Self::Readings => "INSERT INTO readings (owner, grant_id, meter, at, total) VALUES ($1, $2, $3, $4, $5)",
            Self::Meters => {
                "INSERT INTO meters (owner, grant_id, meter, at, total, skew, notice) VALUES ($1, $2, $3, $4, $5, $6, $7) \
                 ON CONFLICT (owner, grant_id, meter) \
                 DO UPDATE SET at = excluded.at, total = excluded.total, skew = excluded.skew, notice = excluded.notice"
            }
            Self::Attempts => {
                "INSERT INTO attempts (owner, job, idempotency_key, item) VALUES ($1, $2, $3, $4) \
                 ON CONFLICT (owner, job, idempotency_key) DO UPDATE SET item = excluded.item"
            }
            Self::Events => "INSERT INTO events (owner, at, job, kind, subject) VALUES ($1, $2, $3, $4, $5)",
        }
    }

    /// How many columns are the key, where a row replaces the one with the same key.
    pub(crate) fn key(self) -> Option<usize> {
        matches!(self, Self::Meters | Self::Attempts).then_some(3)
    }
}
