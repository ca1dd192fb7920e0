"""Check the cluster's ports and daemons."""

import json
import re
import socket
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

from daemons import get_daemon_pid
from settings import CONF_DIRECTORY, DAEMON_CLASSES


def list_busy_ports() -> list[str]:
    text = "".join(path.read_text() for path in CONF_DIRECTORY.glob("*.xml"))
    ports = set(re.findall(r"(?:127\.0\.0\.1:|\.port</name><value>)(\d+)", text))
    busy = []
    for port in sorted(ports):
        try:
            socket.create_server(("127.0.0.1", int(port))).close()
        except OSError:
            busy.append(port)
    return busy


def fetch_json(port: int, path: str) -> Any:
    """Return a daemon's JSON response, or None if the request fails."""
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    with closing(connection), suppress(OSError, HTTPException, ValueError):
        connection.request("GET", path)
        response = connection.getresponse()
        if response.status == 200:
            return json.load(response)
    return None


def is_hdfs_ready() -> bool:
    match fetch_json(19001, "/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState"):
        case {"beans": [{"FSState": "Operational", "NumLiveDataNodes": 1}]}:
            return True
    return False


def is_yarn_ready() -> bool:
    match fetch_json(19011, "/ws/v1/cluster/metrics"):
        case {"clusterMetrics": {"activeNodes": 1}}:
            return fetch_json(19031, "/ws/v1/history/info") is not None
    return False


def is_cluster_up() -> bool:
    return all(map(get_daemon_pid, DAEMON_CLASSES)) and is_hdfs_ready() and is_yarn_ready()
