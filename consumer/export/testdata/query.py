"""Run the SQL on standard input in duckdb or clickhouse, and print the last result as CSV."""

import sys


def main(engine: str, script: str) -> None:
    if engine == "duckdb":
        import duckdb

        db = duckdb.connect(config={"autoinstall_known_extensions": "false"})
        db.execute("SET enable_progress_bar = false")
        for row in db.execute(script).fetchall():
            print(*row, sep=",")
    else:
        import chdb.session

        session = chdb.session.Session()
        results = [session.query(statement, "CSV") for statement in script.split(";\n") if statement.strip()]
        print(str(results[-1]).replace('"', ""), end="")


if __name__ == "__main__":
    main(sys.argv[1], sys.stdin.read())
