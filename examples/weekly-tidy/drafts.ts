// The application's own data.

import { DatabaseSync } from "node:sqlite";

// With no name, SQLite makes a temporary database.
export const db = new DatabaseSync(process.env.DRAFTS_DB ?? "");
db.exec(`
  PRAGMA busy_timeout = 5000;
  CREATE TABLE IF NOT EXISTS drafts (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, idle_days INTEGER, megabytes REAL DEFAULT 1);
  CREATE TABLE IF NOT EXISTS archive (id INTEGER PRIMARY KEY, owner TEXT, idle_days INTEGER, megabytes REAL DEFAULT 1);
`);

export function owners(): string[] {
  return db.prepare("SELECT DISTINCT owner FROM drafts WHERE idle_days > 90").all().map((row) => String(row.owner));
}

export function staleDrafts(owner: string): number[] {
  return db.prepare("SELECT id FROM drafts WHERE owner = ? AND idle_days > 90").all(owner).map((row) => Number(row.id));
}

export function megabytes(id: number): number {
  const sql = "SELECT total(megabytes) AS size FROM (SELECT * FROM drafts UNION SELECT * FROM archive) WHERE id = ?";
  return Number(db.prepare(sql).get(id)!.size);
}

/** Archives those that are the owner's and stale, and returns them. */
export function archive(owner: string, ids: number[]): number[] {
  const chosen = `FROM drafts WHERE owner = ? AND idle_days > 90 AND id IN (${ids.map(() => "?")})`;
  db.prepare(`INSERT OR REPLACE INTO archive SELECT * ${chosen}`).run(owner, ...ids);
  return db.prepare(`DELETE ${chosen} RETURNING id`).all(owner, ...ids).map((row) => Number(row.id));
}

export function restore(id: number): void {
  db.prepare("INSERT OR IGNORE INTO drafts SELECT * FROM archive WHERE id = ?").run(id);
  db.prepare("DELETE FROM archive WHERE id = ?").run(id);
}
