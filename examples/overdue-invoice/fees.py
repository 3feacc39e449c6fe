"""The application's own data."""

import os
import sqlite3
from contextlib import closing
from typing import Any

FILE = os.environ.get("FEES_DB", "fees.db")


def sql(text: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(FILE)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS fees (id INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, dollars REAL)")
        return db.execute(text, values).fetchall()


def owed(owner: str) -> dict[int, float]:
    return dict(sql("SELECT id, dollars FROM fees WHERE owner = ?", owner))


def waive(owner: str, ids: list[int]) -> dict[str, object]:
    """Waives those that are the owner's, and gives each a way back."""
    own = {id: dollars for id, dollars in owed(owner).items() if id in ids}
    with sqlite3.connect(FILE) as db:
        db.executemany("DELETE FROM fees WHERE id = ? AND owner = ?", [(id, owner) for id in ids])
    return {"undo_each": {id: [id, dollars] for id, dollars in own.items()}}


def restore(fee: list[float], owner: str) -> None:
    sql("INSERT OR IGNORE INTO fees (id, dollars, owner) VALUES (?, ?, ?)", *fee, owner)
