"""Run the SQL on standard input in duckdb or clickhouse, and print what each SELECT gives as CSV."""

import sys


def main(engine: str, script: str) -> None:
    statements = [statement.strip() for statement in script.split(";\n") if statement.strip()]
    if engine == "duckdb":
        import duckdb

        db = duckdb.connect(config={"autoinstall_known_extensions": "false"})
        db.execute("SET enable_progress_bar = false")
        for statement in statements:
            for row in db.execute(statement).fetchall():
                print(*row, sep=",")
    else:
        import chdb.session

        session = chdb.session.Session()
        for statement in statements:
            print(str(session.query(statement, "CSV")).replace('"', ""), end="")


if __name__ == "__main__":
    main(sys.argv[1], sys.stdin.read())
