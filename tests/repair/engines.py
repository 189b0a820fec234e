"""Real databases, each as a function that loads a frame and evaluates an expression on its rows.

PostgreSQL and MySQL are started on a private socket in a temporary folder, if they are on the PATH.
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pytest

NAMES = ["sqlite", "duckdb", "postgres", "mysql"]
TYPES = {
    "float64": "DOUBLE PRECISION",
    "float32": "FLOAT4",
    "int64": "BIGINT",
    "bool": "BOOLEAN",
}
STARTUP_SECONDS = 90


class Engine:
    def __init__(self, name, connection):
        self.name = name
        self.cursor = connection.cursor()

    def load(self, frame, **types):
        """NaN is NULL, but for the floats of the engines that have a NaN."""
        quote = "`" if self.name == "mysql" else '"'
        declared = [
            f"{quote}{name.replace(quote, 2 * quote)}{quote} "
            + types.get(name, TYPES.get(str(column.dtype), "VARCHAR(200)"))
            for name, column in frame.items()
        ]
        self.cursor.execute("DROP TABLE IF EXISTS t")
        self.cursor.execute(f"CREATE TABLE t (position INTEGER, {', '.join(declared)})")
        rows = frame.astype(object).where(frame.notna(), None)
        if self.name in ("duckdb", "postgres"):
            floats = frame.select_dtypes("floating")
            rows[floats.columns] = floats.astype(object)
        mark = "%s" if self.name in ("postgres", "mysql") else "?"
        values = [(position, *row) for position, row in enumerate(rows.to_numpy().tolist())]
        marks = f"({', '.join([mark] * len(values[0]))})"
        statement = f"INSERT INTO t VALUES {', '.join([marks] * len(values))}"
        self.cursor.execute(statement, [value for row in values for value in row])
        return self

    def evaluate(self, expression):
        self.cursor.execute(f"SELECT {expression} FROM t ORDER BY position")
        return [row[0] for row in self.cursor.fetchall()]


def _require(program):
    if shutil.which(program) is None:
        is_required = os.environ.get("SKLEARN_WFAIR_NEEDS_SERVERS")
        (pytest.fail if is_required else pytest.skip)(f"{program} is not on the PATH")


@contextmanager
def _server(setup, start, connect, user=None):
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        quiet = {"stdout": subprocess.DEVNULL, "user": user, "cwd": folder}
        with (Path(folder) / "log").open("w") as log:
            subprocess.run(setup(folder), check=True, stderr=log, **quiet)
            process = subprocess.Popen(start(folder), stderr=log, **quiet)
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while (connection := connect(folder)) is None:
                assert process.poll() is None, (Path(folder) / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            with closing(connection):
                yield connection
        finally:
            process.terminate()
            process.wait()


def _postgres():
    _require("initdb")
    import psycopg

    def connect(folder):
        try:
            return psycopg.connect(host=folder, user="test", dbname="postgres", autocommit=True)
        except psycopg.OperationalError:
            return None

    return _server(
        lambda at: ["initdb", "-D", f"{at}/data", "-U", "test", "-E", "UTF8", "--no-locale", "-N"],
        lambda at: ["postgres", "-D", f"{at}/data", "-k", at, "-c", "listen_addresses="],
        connect,
        # It refuses to run as root.
        user="nobody" if os.geteuid() == 0 else None,
    )


def _mysql():
    _require("mysqld")
    import pymysql

    def command(folder):
        as_root = ["--user=root"] if os.geteuid() == 0 else []
        return ["mysqld", "--no-defaults", f"--datadir={folder}/data", *as_root]

    def connect(folder):
        if not Path(folder, "socket").exists():
            return None
        connection = pymysql.connect(unix_socket=f"{folder}/socket", user="root", autocommit=True)
        connection.cursor().execute("CREATE DATABASE test")
        connection.cursor().execute("USE test")
        return connection

    return _server(
        lambda at: [*command(at), "--initialize-insecure"],
        lambda at: [*command(at), f"--socket={at}/socket", "--skip-networking", "--mysqlx=OFF"],
        connect,
    )


@contextmanager
def running(name):
    opened = {
        "sqlite": lambda: closing(sqlite3.connect(":memory:")),
        "duckdb": lambda: closing(duckdb.connect(config={"threads": 1})),
        "postgres": _postgres,
        "mysql": _mysql,
    }[name]()
    with opened as connection:
        yield Engine(name, connection)
