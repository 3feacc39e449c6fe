"""The application's own data."""

import json
import os
import sqlite3
from contextlib import closing
from typing import Any

FILE = os.environ.get("FEES_DB", "fees.db")


def sql(text: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(FILE)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS fees (id INTEGER PRIMARY KEY, owner TEXT, dollars REAL, waived INTEGER)")
        return db.execute(text, values).fetchall()


def owners() -> list[str]:
    return [owner for (owner,) in sql("SELECT DISTINCT owner FROM fees WHERE NOT waived")]


def owed(owner: str) -> dict[int, float]:
    return dict(sql("SELECT id, dollars FROM fees WHERE owner = ? AND NOT waived", owner))


def dollars(id: int) -> float:
    return sql("SELECT total(dollars) FROM fees WHERE id = ?", id)[0][0]


def waive(owner: str, ids: list[int]) -> list[int]:
    """Waives those that the owner owes, and returns them."""
    chosen = "owner = ? AND NOT waived AND id IN (SELECT value FROM json_each(?))"
    return [id for (id,) in sql(f"UPDATE fees SET waived = 1 WHERE {chosen} RETURNING id", owner, json.dumps(ids))]


def restore(id: int, owner: str) -> None:
    sql("UPDATE fees SET waived = 0 WHERE id = ? AND owner = ?", id, owner)
