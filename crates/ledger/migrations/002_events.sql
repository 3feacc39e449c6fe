-- What happened to a server's customers. Ids are given out before their commits, and so out of order. A row's
-- position is 0 until a reader numbers it, which only committed rows can be, so no cursor ever passes one by.
CREATE TABLE events (
  id INTEGER PRIMARY KEY, owner TEXT NOT NULL, at BIGINT NOT NULL, job TEXT NOT NULL, kind TEXT NOT NULL,
  subject TEXT NOT NULL, position BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX events_in_order ON events (position, id);

-- The last position given out, and how far the webhook has come. `holder` is the server that is sending.
CREATE TABLE cursors (
  name TEXT NOT NULL, position BIGINT NOT NULL, holder TEXT NOT NULL, held_until BIGINT NOT NULL,
  PRIMARY KEY (name)
) WITHOUT ROWID;
INSERT INTO cursors VALUES ('last', 0, '', 0);

CREATE INDEX grants_ending ON grants (expires_at) WHERE reminded_at IS NULL;
CREATE INDEX questions_approved ON questions (updated_at) WHERE state = 'approved';
