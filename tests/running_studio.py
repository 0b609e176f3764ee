"""A real `thinkgraph studio` process, and a client of its API."""

from contextlib import ExitStack

import httpx

from tests.server_process import start_server


class RunningStudio(ExitStack):
    def __init__(self, directory, *arguments, **options):
        super().__init__()
        self.directory = directory
        server = start_server("studio", directory, "--no-browser", *arguments, **options)
        self.url, self.origin, self.process = self.enter_context(server)
        self.port, self.token = httpx.URL(self.url).port, httpx.URL(self.url).params["token"]
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.api = httpx.Client(
            base_url=f"{self.origin}/api", headers=self.headers, timeout=60, trust_env=False
        )
        self.callback(self.api.close)
