#!/usr/bin/env python3
"""A stand-in for a cloud's command-line tool. It records servers in servers.db beside it, and boots none.

cloud.py list                            Print every server, as JSON.
cloud.py launch PROJECT NAME SIZE SEED   Boot a server from a NoCloud seed, unless it exists.
cloud.py delete PROJECT NAME             Destroy a server, if it exists.
cloud.py user-data PROJECT NAME          Print what a server was given to run.
"""

import json
import os
import sqlite3
import sys
from pathlib import Path

arguments = sys.argv[1:]
if "--" in arguments:
    arguments.remove("--")

# User data holds a bootstrap token.
os.umask(0o077)
with sqlite3.connect(Path(__file__).with_name("servers.db")) as database:
    database.row_factory = sqlite3.Row
    database.execute("CREATE TABLE IF NOT EXISTS servers (project, name, id, size, data, PRIMARY KEY (project, name))")
    match arguments:
        case ["list"]:
            rows = database.execute("SELECT project, name, id, size FROM servers")
            print(json.dumps([dict(row, addresses=[]) for row in rows]))
        case ["launch", project, name, size, seed]:
            instance_id = json.loads(Path(seed, "meta-data").read_bytes())["instance-id"]
            server = (project, name, instance_id, size, Path(seed, "user-data").read_bytes())
            database.execute("INSERT OR IGNORE INTO servers VALUES (?, ?, ?, ?, ?)", server)
        case ["delete", project, name]:
            database.execute("DELETE FROM servers WHERE project = ? AND name = ?", (project, name))
        case ["user-data", project, name]:
            row = database.execute("SELECT * FROM servers WHERE project = ? AND name = ?", (project, name)).fetchone()
            if row is None:
                sys.exit("there is no such server")
            sys.stdout.buffer.write(row["data"])
        case _:
            sys.exit(__doc__)
