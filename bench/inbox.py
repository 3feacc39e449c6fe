"""Each page of the web inbox, and `sayso inbox`, over a million records of each kind. It takes about 2 GB of disk."""

import http.client
import sqlite3
import statistics
from collections.abc import Callable, Iterator
from contextlib import closing

from harness import Place, Target, milliseconds

RECORDS = 1_000_000
OPEN_QUESTIONS = 200
JOBS = 20
ROUNDS = 21
PAGES = [
    "/",
    f"/questions/q-{RECORDS}",
    "/notices",
    "/notices?before=n-500",
    "/notices/n-500000",
    "/undo/a-1",
    "/grants",
    "/grants/new",
    "/activity",
    "/log",
    "/log?before=500",
    "/log?job=job-3",
    "/log?text=nowhere",
    "/log?day=yesterday",
    "/log?run=n-3",
    "/?job=job-3&text=main",
    f"/news?after=q-{RECORDS}&q=q-{RECORDS}",
    "/notices/n-3",
    "/notices?job=job-3",
]
# Copies of records that the binary wrote, over the last twelve days. No notice has been cleared.
FILL = f"""
PRAGMA synchronous = OFF;
CREATE TEMP TABLE n AS
  WITH RECURSIVE up(i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM up WHERE i < {RECORDS})
  SELECT i, 'job-' || (i % {JOBS}) AS name, unixepoch() - {RECORDS} + i AS t FROM up;
INSERT INTO notices (owner, id, job, body, created_at, closed_at)
  SELECT 'local', i, name, (SELECT body FROM notices WHERE id = 2), t, t FROM n;
INSERT INTO items (owner, id, notice, body)
  SELECT 'local', i, i, (SELECT body FROM items WHERE id = 2) FROM n;
INSERT INTO log (owner, id, at, job, body)
  SELECT 'local', i, t, name, (SELECT body FROM log ORDER BY id DESC LIMIT 1) FROM n;
INSERT INTO questions (owner, id, job, fingerprint, body, state, attempts, created_at, updated_at)
  SELECT 'local', i, name, i, (SELECT body FROM questions WHERE id = 1),
    iif(i > {RECORDS - OPEN_QUESTIONS}, 'open', 'denied'), 1, t, t FROM n;
INSERT OR IGNORE INTO readings SELECT 'local', 1, 'git.push', t, 0 FROM n WHERE t % 60 = 0 AND i < {RECORDS - 600};
INSERT INTO tallies SELECT 'local', t / 3600, name, count(*), count(*) * 1000 FROM n GROUP BY 2, 3;
INSERT INTO outbox (owner, subject, created_at) SELECT 'local', 'n-' || i, t FROM n;
PRAGMA wal_checkpoint(TRUNCATE);
"""


def log_in(place: Place) -> Callable[[str], None]:
    """Returns a function that gets a page."""
    _, port = place.serve()
    origin = f"http://localhost:{port}"
    secret = place.command(f"login --url {origin}").strip().split("#")[1]
    browser = http.client.HTTPConnection("localhost", port)
    browser.request("POST", "/login", f"secret={secret}", {"Origin": origin})
    reply = browser.getresponse()
    reply.read()
    cookie = {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}

    def get(page: str) -> None:
        browser.request("GET", page, headers=cookie)
        reply = browser.getresponse()
        assert reply.read() and reply.status == 200, f"{page} answered {reply.status}"

    return get


def median(work: Callable[[str], object], what: str) -> float:
    taken = statistics.median(milliseconds(work, what) for _ in range(ROUNDS))
    print(f"{what:28}{taken:6.1f} ms")
    return taken


def measure(place: Place) -> Iterator[Target]:
    place.init()
    (place.home / "notes").write_text("old")
    place.command(f"grant interactive git.push fs.delete --path {place.home}/notes --max git.push=2000000/day --yes")
    for command in ["rm ~/notes", "git push origin fix", "git push origin main"]:
        place.hook(command)
    place.command("run -- true")
    with closing(sqlite3.connect(place.home / ".local/state/sayso/ledger.db")) as ledger:
        ledger.executescript(FILL)
    get = log_in(place)
    commands = [median(place.command, line) for line in ["inbox", "inbox --json", "log", "questions", "grants"]]
    pages = [median(get, page) for page in PAGES]
    place.command("inbox --all --clear")
    print("With every notice cleared:")
    yield Target("ms for the slowest command", max(*commands, median(place.command, "inbox")), most=100)
    yield Target("ms for the slowest page", max(*pages, median(get, "/")), most=100)
