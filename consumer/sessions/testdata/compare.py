"""Compare visits with those that DuckDB computes from the stored events.

Usage: compare.py EVENTS VISITS MERGED_SQL TIMEOUT_MS. Prints, as JSON, how many
visits it computed and how many rows differ, for the records as they are and for
the view that merges them.
"""

import json
import sys

import duckdb

EXPECTED = """
CREATE TABLE expected AS
WITH people AS (
  SELECT *, type = 'pageview' AS page, epoch_ms(time) AS ms FROM events WHERE device IS DISTINCT FROM 'bot'
), gaps AS (
  SELECT *, coalesce(ms - lag(ms) OVER (PARTITION BY visitor_id ORDER BY ms) > {timeout}, true) AS fresh FROM people
), numbered AS (
  SELECT *, coalesce(session_id, visitor_id || sum(fresh::int) OVER (PARTITION BY visitor_id ORDER BY ms)) AS visit FROM gaps
)
SELECT any_value(session_id) AS session_id, any_value(visitor_id) AS visitor_id, any_value(user_id) AS user_id,
  any_value(site) AS site, min(time) AS started_at, max(time) AS ended_at, max(ms) - min(ms) AS duration_ms,
  coalesce(sum(engaged_ms), 0) AS engaged_ms, count(*) FILTER (page) AS pageviews, count(*) AS events,
  first(url ORDER BY page DESC, ms DESC, "offset" DESC) AS exit_url, {landing}
FROM numbered GROUP BY visit
"""
FROM_LANDING = ["source", "medium", "campaign", "channel", "country", "device"]
COUNTS = ["duration_ms", "engaged_ms", "pageviews", "events"]
PLAIN = ["visitor_id", "user_id", "site", "started_at", "ended_at", "landing_url", "exit_url", *FROM_LANDING]


def main() -> None:
    events, visits, merged, timeout = sys.argv[1:]
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for table, path in (("events", events), ("visits", visits)):
        db.execute(f"CREATE TABLE {table} AS FROM read_json(?, sample_size = -1)", [path])
    for table, column in (("events", "time"), ("visits", "started_at"), ("visits", "ended_at")):
        db.execute(f"ALTER TABLE {table} ALTER {column} TYPE timestamp")
    for table in ("events", "visits"):
        for column in ("session_id", "visitor_id"):
            db.execute(f"ALTER TABLE {table} ALTER {column} TYPE varchar")
    sources = [("url", "landing_url"), *zip(FROM_LANDING, FROM_LANDING)]
    landing = ", ".join(f'first({a} ORDER BY page DESC, ms, "offset") AS {b}' for a, b in sources)
    db.execute(EXPECTED.format(timeout=int(timeout), landing=landing))
    columns = ", ".join(
        ["CASE WHEN session_id NOT LIKE 'v-%' THEN session_id END", *PLAIN, *(f"coalesce({c}, 0)" for c in COUNTS)]
    )
    result = {"Visits": len(db.sql("FROM expected"))}
    for name, rows in (("RecordsWrong", "visits"), ("MergedWrong", f"({merged})")):
        ours, theirs = f"SELECT {columns} FROM {rows}", f"SELECT {columns} FROM expected"
        result[name] = len(db.sql(f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours})"))
    print(json.dumps(result))


main()
