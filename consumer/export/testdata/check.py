"""Hold exported events against the log: check.py FOLDER FORMAT LOG COLUMNS.

LOG is the log's lines in one file, and COLUMNS a JSON object of DuckDB types.
Prints each reader's count of rows, of distinct ids, and a sum of row hashes.
"""

import json
import sys

import duckdb
import pyarrow.dataset


def main(folder: str, form: str, log: str, columns: dict[str, str]) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": "false"})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    files = f"'{folder}/events/**', hive_partitioning = true"
    sources = {"log": f"read_ndjson('{log}', columns = {columns})"}
    if form == "parquet":
        dataset = pyarrow.dataset.dataset(f"{folder}/events", partitioning="hive")
        assert str(dataset.schema.field("time").type) == "timestamp[ms, tz=UTC]", dataset.schema
        assert str(dataset.schema.field("offset").type) == "int64", dataset.schema
        db.register("pyarrow_rows", dataset.scanner().to_reader())
        sources |= {"duckdb": f"read_parquet({files})", "pyarrow": "pyarrow_rows"}
    elif form == "csv":
        sources["duckdb"] = f"read_csv({files}, all_varchar = true)"
    else:
        sources["duckdb"] = f"read_ndjson({files}, columns = {columns})"

    # DuckDB respells the log's props as it reads them (12.50 is 12.5), and -> does the same to ours.
    fields = ", ".join(
        f"""("{name}"::{kind} {"-> '$'" if kind == "JSON" else ""})::VARCHAR""" for name, kind in columns.items()
    )
    digests = {}
    for reader, source in sources.items():
        day = "received_at::DATE" if reader == "log" else "date::DATE"
        query = f"SELECT count(*), count(DISTINCT id), sum(hash({day}, {fields}))::VARCHAR FROM {source}"
        rows, ids, total = db.sql(query).fetchall()[0]
        digests[reader] = {"rows": rows, "ids": ids, "hash": total}
    print(json.dumps(digests))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], json.loads(sys.argv[4]))
