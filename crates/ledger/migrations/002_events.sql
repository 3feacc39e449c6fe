-- What happened to a server's customers. An id is a reader's cursor, so the newest row is never deleted.
CREATE TABLE events (
  id INTEGER PRIMARY KEY, owner TEXT NOT NULL, at BIGINT NOT NULL, job TEXT NOT NULL, kind TEXT NOT NULL,
  subject TEXT NOT NULL
);
-- Only PostgreSQL: CREATE UNIQUE INDEX events_in_order ON events (id);

-- How far the webhook has come. `holder` is the server that is sending.
CREATE TABLE cursors (
  name TEXT NOT NULL, position BIGINT NOT NULL, holder TEXT NOT NULL, held_until BIGINT NOT NULL,
  PRIMARY KEY (name)
) WITHOUT ROWID;

CREATE INDEX grants_ending ON grants (expires_at) WHERE reminded_at IS NULL;
CREATE INDEX questions_approved ON questions (updated_at) WHERE state = 'approved';

-- How far a meter's dates run ahead of a clock that has stepped back, in seconds.
ALTER TABLE meters ADD COLUMN skew BIGINT NOT NULL DEFAULT 0;

-- A customer's notice may be left out of the index, and be found instead from the meter that its action charged. The
-- meter names the latest such notice, and each names the one before, or 0. So a use changes one page of its owner's.
ALTER TABLE meters ADD COLUMN notice BIGINT NOT NULL DEFAULT 0;
ALTER TABLE notices ADD COLUMN previous BIGINT;
DROP INDEX notices_of_job;
CREATE INDEX notices_of_job ON notices (owner, cleared, job, id) WHERE previous IS NULL;
