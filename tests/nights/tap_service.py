"""A TAP service on loopback (IVOA TAP 1.1 and DALI 1.1), with synchronous queries of one table."""

import io
import re
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import numpy as np
from astropy.coordinates import angular_separation
from astropy.io import votable
from astropy.table import Table


def status(value: str, text: str = "") -> str:
    return f'<INFO name="QUERY_STATUS" value="{value}">{escape(text)}</INFO>'


class TapService(HTTPServer):
    """Serves `stars` as gaiadr3.gaia_source. SQLite runs the ADQL, once its geometry is a function."""

    def __init__(self, stars: Table, row_limit: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.row_limit = f"http://127.0.0.1:{self.server_port}/tap", row_limit
        self.queries: list[str] = []
        self.fault = ""  # of the third answer: error, late error, proxy, cut or silence
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.execute("ATTACH ':memory:' AS gaiadr3")
        self.database.execute(f"CREATE TABLE gaiadr3.gaia_source ({', '.join(stars.colnames)})")
        self.database.executemany(f"INSERT INTO gaia_source VALUES ({', '.join('?' * len(stars.columns))})",
                                  stars.as_array().tolist())
        self.database.create_function("INSIDE", 5, lambda *angles: int(
            np.degrees(angular_separation(*np.radians(angles[:4]))) <= angles[4]))
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def answer(self, parameters: dict[str, str]) -> str:
        if parameters.get("LANG") != "ADQL":
            raise sqlite3.Error("unknown query language")
        query = re.sub(r"CONTAINS\(POINT\('ICRS', (.*?)\), CIRCLE\('ICRS', (.*?)\)\)", r"INSIDE(\1, \2)",
                       parameters["QUERY"])
        cursor = self.database.execute(re.sub(r"^SELECT TOP (\d+)(.*)", r"SELECT \2 LIMIT \1", query))
        rows, most = cursor.fetchall(), min(int(parameters.get("MAXREC", 100)), self.row_limit)
        names = [column[0] for column in cursor.description]
        document = votable.from_table(Table(rows=rows[:most] or None, names=names))
        document.to_xml(file := io.BytesIO(), tabledata_format="binary2")
        after = status("OVERFLOW") if len(rows) > most else ""
        if self.fault == "late error" and len(self.queries) == 3:
            after = status("ERROR", "the query ran out of time")
        text = file.getvalue().decode().replace("<TABLE>", status("OK") + "<TABLE>")
        return text.replace("</TABLE>", "</TABLE>" + after)


class Handler(BaseHTTPRequestHandler):
    server: TapService

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        if address.path == "/moved/sync":
            return self.reply(303, "", Location=f"/tap/sync?{address.query}")
        if address.path != "/tap/sync":
            return self.reply(404, "<html>Not found</html>")
        parameters = {name.upper(): value for name, value in parse_qsl(address.query)}
        self.server.queries.append(parameters["QUERY"])
        fault = self.server.fault if len(self.server.queries) == 3 else ""
        if fault == "silence":
            self.rfile.read()  # until the client hangs up
            return None
        if fault == "proxy":
            return self.reply(503, "Try again later")
        try:
            if fault == "error":
                raise sqlite3.Error("too many queries")
            self.reply(200, self.server.answer(parameters), cut=fault == "cut")
        except sqlite3.Error as error:
            info = status("ERROR", str(error))
            self.reply(400, f'<VOTABLE><RESOURCE type="results">{info}</RESOURCE></VOTABLE>')

    def reply(self, code: int, text: str, cut: bool = False, **headers: str) -> None:
        self.send_response(code)
        for name, value in ({"Content-Type": "application/x-votable+xml"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode()[:len(text) // 2 if cut else None])

    def log_message(self, *_: object) -> None:
        pass
