"""Print the console's figures as DuckDB finds them in a Parquet export.

Arguments: the export's folder, the SQL that merges the table `records` into
visits, and windows as JSON: [[from, to], ...] in Unix milliseconds.
"""

import json
import sys
from typing import Any

import duckdb

ARRIVAL = "topic = 'pageview' AND coalesce(channel, '') <> 'internal'"
LISTS = {
    "pages": ("coalesce(host, '') || coalesce(path, '')", "topic = 'pageview'"),
    "sources": ("source", ARRIVAL),
    "channels": ("channel", ARRIVAL),
    "countries": ("country", "topic = 'pageview'"),
    "devices": ("device", "topic = 'pageview'"),
    "types": ("type", "true"),
}


def figures(db: duckdb.DuckDBPyConnection, window: list[int]) -> dict[str, Any]:
    cursor = db.execute(
        """
        SELECT * FROM (
          SELECT count(DISTINCT coalesce(visitor_id, user_id)) AS visitors, count(*) AS events,
            count(DISTINCT coalesce(session_id, visitor_id, user_id)) AS active_visits,
            count(*) FILTER (topic = 'pageview') AS pageviews,
            coalesce(sum(engaged_ms), 0) / nullif(pageviews, 0) AS time_on_page_ms
          FROM events WHERE ms >= $1 AND ms < $2
        ), (
          SELECT count(*) AS visits, avg(duration_ms) AS visit_duration_ms
          FROM visits WHERE epoch_ms(started_at) >= $1 AND epoch_ms(started_at) < $2
        )""",
        window,
    )
    totals = dict(zip([column[0] for column in cursor.description], cursor.fetchall()[0]))
    top = {
        title: dict(
            db.execute(
                f"SELECT coalesce({name}, ''), count(*) FROM events WHERE ms >= $1 AND ms < $2 AND {which}"
                " GROUP BY 1 ORDER BY 2 DESC LIMIT 200",
                window,
            ).fetchall()
        )
        for title, (name, which) in LISTS.items()
    }
    return {"totals": totals, "top": top}


def main(folder: str, merge: str, windows: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute(
        """CREATE TABLE events AS
        SELECT epoch_ms(time) AS ms, topic, type, visitor_id, user_id, session_id, host, path, source, channel, country, device, engaged_ms
        FROM read_parquet(?, hive_partitioning = true) WHERE device IS DISTINCT FROM 'bot' ORDER BY ms""",
        [f"{folder}/events/**/*.parquet"],
    )
    db.execute("CREATE TABLE records AS FROM read_parquet(?)", [f"{folder}/sessions/**/*.parquet"])
    db.execute(f"CREATE TABLE visits AS {merge}")
    print(json.dumps([figures(db, window) for window in json.loads(windows)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
