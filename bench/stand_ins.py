"""Stands in for the Deployment controller, the scheduler, the kubelet and the pods, where a fleet would not fit.

For each Deployment in a namespace it makes the Pod, bound to no real node, and marks it as running at an address of
the testbed's own network namespace. There it answers the operator with a copy of a real pod's report.
"""

import asyncio
import itertools
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from typing import Any

from harness.cluster import Namespace
from harness.manifests import Manifest

NETWORK = "10.99.0.0/16"


def serve(namespace: str, reports: dict[str, Any]) -> None:
    """Never returns. `reports` has a keeper's and a worker's."""
    subprocess.run(["ip", "route", "replace", "local", NETWORK, "dev", "lo"], check=True)
    kube, answers = Namespace(namespace, keep_alive=True), dict[str, bytes]()
    replies = {}
    for role, report in reports.items():
        body = json.dumps(report).encode()
        replies[role] = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)

    def start_pod(deployment: Manifest, number: int) -> None:
        template, address = deployment["spec"]["template"], f"10.99.{number // 250}.{number % 250 + 1}"
        answers[address] = replies[template["spec"]["containers"][0]["name"]]
        name = deployment["metadata"]["name"]
        pod = {"metadata": template["metadata"] | {"name": name}, "spec": template["spec"] | {"nodeName": "stand-in"}}
        kube.request("POST", "pods", body=pod)
        kube.request("PATCH", "pods", f"{name}/status", body={"status": {"phase": "Running", "podIP": address}})

    def follow() -> None:
        seen, numbers = set(), itertools.count()
        with ThreadPoolExecutor(4) as pool:
            for deployment in kube.watch("deployments", None, seconds=3600):
                if deployment["metadata"]["name"] not in seen:
                    seen.add(deployment["metadata"]["name"])
                    pool.submit(start_pod, deployment, next(numbers)).add_done_callback(lambda done: done.result())

    class Pod(asyncio.Protocol):
        def connection_made(self, transport: Any) -> None:
            self._transport = transport

        def data_received(self, _request: bytes) -> None:
            self._transport.write(answers[self._transport.get_extra_info("sockname")[0]])

    async def listen() -> None:
        server = await asyncio.get_running_loop().create_server(Pod, "0.0.0.0", 8080, backlog=2048)
        await server.serve_forever()

    Thread(target=follow, daemon=True).start()
    asyncio.run(listen())
