"""As much of W&B's server as its client needs to start, resume, log to and finish a run, on loopback."""

import gzip
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class StoredRun:
    fields: dict = field(default_factory=dict)  # as the client last set them
    files: dict = field(default_factory=dict)  # for each streamed file, its lines by number
    exit_code: int | None = None

    def lines(self, name):
        return [json.loads(line) for _, line in sorted(self.files.get(f"wandb-{name}", {}).items())]

    @property
    def config(self):
        return {key: entry["value"] for key, entry in json.loads(self.fields["config"]).items()}

    @property
    def losses(self):
        return [row["loss"] for row in self.lines("history.jsonl")]

    @property
    def summary(self):
        return (self.lines("summary.json") or [{}])[-1]


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = {}
        self.status = 200  # any other is the answer to every request
        self.requests = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def query(self, operation, variables):
        if operation == "UpsertBucket":
            name = variables.get("name") or variables["id"]
            fields = self.runs.setdefault(name, StoredRun()).fields
            fields |= {key: value for key, value in variables.items() if value is not None}
            project = {"name": fields["project"], "entity": {"name": fields.get("entity", "someone")}}
            bucket = {"id": name, "name": name, "displayName": fields.get("displayName"), "project": project}
            return {"upsertBucket": {"bucket": bucket}}
        if operation == "RunResumeStatus":
            run = self.runs.get(variables["name"])
            if run is None:
                return {"model": {"bucket": None}}
            history = run.lines("history.jsonl")
            bucket = {"name": variables["name"], "config": run.fields["config"], "wandbConfig": '{"t": 1}'}
            bucket |= {"historyLineCount": len(history), "eventsLineCount": 0, "logLineCount": 0, "eventsTail": "[]"}
            bucket |= {"historyTail": json.dumps([json.dumps(row) for row in history[-1:]])}
            return {"model": {"bucket": bucket | {"summaryMetrics": json.dumps(run.summary)}}}
        if operation == "CreateRunFiles":
            return {"createRunFiles": {"runID": "", "uploadHeaders": [], "files": []}}
        return {}

    def stream(self, name, body):
        run = self.runs[name]
        for file, chunk in body.get("files", {}).items():
            run.files.setdefault(file, {}).update(enumerate(chunk["content"], chunk["offset"]))
        run.exit_code = body.get("exitcode", run.exit_code)
        return {}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, answer = self.server, {}
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.requests += 1
        if server.status == 200 and self.path.endswith(("/graphql", "/file_stream")):
            body = json.loads(gzip.decompress(content) if self.headers["Content-Encoding"] == "gzip" else content)
            if self.path == "/graphql":
                answer = {"data": server.query(body.get("operationName"), body.get("variables"))}
            else:
                answer = server.stream(self.path.split("/")[-2], body)
        self.send_response(server.status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass
