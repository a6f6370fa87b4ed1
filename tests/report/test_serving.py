from threading import Thread

import httpx
import pytest

from llmevalrec_core.errors import InputError
from llmevalrec_core.report.serving import SERVED, link_to, report_server
from llmevalrec_core.store import open_store


def test_a_link_leads_to_its_report_and_nothing_else_is_served(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", "admin:word")
    for key in ("out/a run #1/report.html", "out/summary.json", "outside/report.html"):
        open_store(".").put(key, key.encode())

    with report_server("out", "127.0.0.1", 0) as server, httpx.Client(auth=("admin", "word")) as browser:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv(SERVED, f"out={(url := f'http://127.0.0.1:{server.server_port}')}")

        assert browser.get(link := link_to("out/a run #1/report.html")).text == "out/a run #1/report.html"
        assert browser.get(link, auth=("admin", "other")).status_code == 401
        for path in ("summary.json", "%2E%2E/outside/report.html", f"{tmp_path}/outside/report.html"):
            assert browser.get(f"{url}/{path}").status_code == 404
        assert link_to("outside/report.html") == f"{tmp_path}/outside/report.html"
        server.shutdown()


def test_reports_are_served_to_other_machines_only_behind_a_password(monkeypatch):
    monkeypatch.delenv("PREFECT_API_AUTH_STRING", raising=False)
    monkeypatch.setattr("llmevalrec_core.report.serving.ThreadingHTTPServer", lambda *_: pytest.fail("It listens."))

    with pytest.raises(InputError, match="PREFECT_API_AUTH_STRING"):
        report_server("out", "0.0.0.0", 0)
