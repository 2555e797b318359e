"""A Ray head node as scripts: the Jobs API, its services, and the driver of one submitted job, in a PID namespace."""

from tests.support.lab import HEALTHY_JOB
from tests.support.situations import in_container, via
from tui.hosts.address import Address
from tui.hosts.host import Host

JOB = "raysubmit_k3Vq8RwTzLm2Xc7d"
_LOGS = "session_2026-01-01_00-00-00_000000_1/logs"

_DASHBOARD = f"""
    import http.server, socket, threading
    config = json.dumps({{"metadata": {{"job_submission_id": "{JOB}"}}}})
    log = open("{_LOGS}/job-driver-{JOB}.log", "a")
    driver = subprocess.Popen(
        [sys.executable, "generate.py"], stdout=log, stderr=log, env={{"RAY_JOB_CONFIG_JSON_ENV_VAR": config}}
    )
    job = {{"submission_id": "{JOB}", "job_id": "02000000", "status": "RUNNING", "entrypoint": "python generate.py"}}
    job.update(start_time=1000 * time.time(), driver_info={{"pid": driver.pid, "node_ip_address": "127.0.0.1"}})
    def stop():
        driver.terminate()
        driver.wait()
        job.update(status="STOPPED", end_time=1000 * time.time())
        mark("stopped")
    class Api(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer([job] if self.path == "/api/jobs/" else {{"data": {{"result": {{"result": []}}}}}})
        def do_POST(self):
            threading.Thread(target=stop).start()
            self.answer({{"stopped": self.path == "/api/jobs/{JOB}/stop"}})
        def answer(self, body):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())
        def log_message(self, *_):
            pass
    server = http.server.HTTPServer(("127.0.0.1", 0), Api, bind_and_activate=False)
    server.socket = socket.socket(fileno=int(os.environ["LISTENER"]))
    server.serve_forever()
"""
_HEAD = f"""
    import shutil, socket
    quiet = {{"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "start_new_session": True}}
    shell = ["sh", "-c", '"$@"; exit', "sh"]  # a Ray that a Python program started would be that program's own
    for service in ("./raylet", "./gcs_server"):
        os.symlink(shutil.which("sleep"), service)
        subprocess.Popen([*shell, service, "600"], **quiet)
    listener = socket.create_server(("127.0.0.1", 0))
    options = ["--port=%d" % listener.getsockname()[1], "--log-dir=" + os.path.abspath("{_LOGS}")]
    dashboard = [*shell, sys.executable, os.path.abspath("ray/dashboard/dashboard.py"), *options]
    subprocess.Popen(dashboard, pass_fds=[listener.fileno()], env={{"LISTENER": str(listener.fileno())}}, **quiet)
    agent().wait()
"""


def ray_head(lab):
    """A host that runs them for as long as it is connected. The mark "stopped" says that Ray stopped the job."""
    for folder in (_LOGS, "ray/dashboard"):
        (lab.folder / folder).mkdir(parents=True)
    lab.script(_DASHBOARD, "ray/dashboard/dashboard.py")
    lab.script(HEALTHY_JOB, "generate.py")
    return Host(Address("head", via=via(in_container(lab, _HEAD))))
