"""Starts, monitors and stops an EMR cluster and the job's step on it."""

import json
import logging
import time
from typing import Any

from mrtools.errors import JobFailed, describe_os_error
from mrtools.progress import report_progress
from mrtools.storage.aws import AwsClients, translate_aws_errors
from mrtools.storage.location import Location

logger = logging.getLogger(__name__)

CANCEL_TIMEOUT_SECONDS = 90
MAX_START_ATTEMPTS = 10
ACTIVE_CLUSTER_STATES = ["STARTING", "BOOTSTRAPPING", "RUNNING", "WAITING"]
_FINAL_STEP_STATES = ("COMPLETED", "CANCELLED", "FAILED", "INTERRUPTED")
_HINTS = {
    "BOOTSTRAP_FAILURE": "Check the config's bootstrap commands.",
    "VALIDATION_ERROR": "Check the config's roles, subnet and instance types, and your quotas.",
    "INSTANCE_FAILURE": "If EC2 lacked capacity, try another instance type or subnet, or no Spot.",
    "INSTANCE_FLEET_TIMEOUT": "EC2 lacked capacity. Try other instance types, or no Spot.",
}


class ConnectionLost(JobFailed):
    """AWS stopped answering. The job may still be running, so nothing must be cleaned up."""


class EmrCluster:
    def __init__(self, aws: AwsClients, existing_id: str | None, poll_seconds: float) -> None:
        self._aws, self._emr, self._poll_seconds = aws, aws.get_client("emr"), poll_seconds
        self.id, self.is_owned = existing_id, not existing_id
        self._name = ""  # of the step and of a new cluster; set before the request is sent
        self._relayed_message_count = 0

    def start_step(self, request: dict[str, Any]) -> None:
        """The step is part of the request, so a new cluster terminates even if the client dies."""
        self._name = request["Steps"][-1]["Name"]
        client = self._aws.get_client("emr", attempts=1)  # a retry could start a second cluster
        send_request = client.run_job_flow if self.is_owned else client.add_job_flow_steps
        with translate_aws_errors("EMR"):
            for attempt in range(MAX_START_ATTEMPTS):
                try:
                    response = send_request(**request)
                    break
                except client.exceptions.ClientError as error:
                    is_throttled = "Throttling" in error.response["Error"]["Code"]
                    if not is_throttled or attempt == MAX_START_ATTEMPTS - 1:
                        raise
                    time.sleep(min(2**attempt, 30))
        self.id = self.id or response["JobFlowId"]
        logger.info("%s cluster %s", "Started" if self.is_owned else "Added a step to", self.id)

    def _fetch_step(self) -> dict[str, Any] | None:
        with translate_aws_errors(str(self.id)):
            pages = self._emr.get_paginator("list_steps").paginate(ClusterId=self.id)
            steps = (step for page in pages for step in page["Steps"])
            return next((step for step in steps if step["Name"] == self._name), None)

    def _fetch_cluster_status(self) -> dict[str, Any]:
        with translate_aws_errors(str(self.id)):
            return self._emr.describe_cluster(ClusterId=self.id)["Cluster"]["Status"]

    def _relay_status(self, status_file: Location) -> dict[str, Any]:
        try:
            status = json.loads(status_file.read_bytes())
        except FileNotFoundError:
            return {}
        for message in status["messages"][self._relayed_message_count :]:
            logger.info("%s", message)
        self._relayed_message_count = len(status["messages"])
        if "progress" in status:
            report_progress(*status["progress"])
        return status

    def wait_for_result(self, status_file: Location, log_uri: str) -> dict[str, Any] | None:
        """Wait for the step. Return its run record, or None if `status_file` does not have it."""
        state = None
        while True:
            try:
                cluster_status, step = self._fetch_cluster_status(), self._fetch_step()
                status = self._relay_status(status_file)
            except OSError as error:
                raise ConnectionLost(describe_os_error(error)) from None
            if cluster_status["State"] != state:
                state = cluster_status["State"]
                logger.info("Cluster %s is %s", self.id, state)
            step_status = step["Status"] if step else {"State": "PENDING"}
            if "record" in status or step_status["State"] == "COMPLETED":
                return status.get("record")
            if "error" in status:
                raise JobFailed(status["error"])
            if state not in ACTIVE_CLUSTER_STATES or step_status["State"] in _FINAL_STEP_STATES:
                raise JobFailed(self._describe_failure(cluster_status, step_status, log_uri))
            time.sleep(self._poll_seconds)

    def _describe_failure(self, cluster: dict[str, Any], step: dict[str, Any], log_uri: str) -> str:
        if step["State"] == "FAILED" or cluster["State"] in ACTIVE_CLUSTER_STATES:
            details = step.get("FailureDetails", {})
            lines = [f"The step on {self.id} is {step['State']}.", *details.values()]
        else:
            reason = cluster.get("StateChangeReason", {})
            lines = [f"The cluster {self.id} ended before the job did: {reason.get('Code')}."]
            lines += [reason.get("Message"), _HINTS.get(reason.get("Code"))]
        logs = f"Its logs go to {log_uri}{self.id}/" if self.is_owned else "See its stderr log."
        return "\n".join(filter(None, [*lines, logs]))

    def cancel_step(self) -> None:
        if not self._resolve_id() or not (step := self._fetch_step()):
            return
        if step["Status"]["State"] not in _FINAL_STEP_STATES:
            logger.info("Cancelling the step on %s", self.id)
            with translate_aws_errors(str(self.id)):
                self._emr.cancel_steps(ClusterId=self.id, StepIds=[step["Id"]])

    def wait_for_step_exit(self) -> bool:
        """Return whether the step has ended within CANCEL_TIMEOUT_SECONDS."""
        deadline = time.monotonic() + CANCEL_TIMEOUT_SECONDS
        while self.id and (step := self._fetch_step()):
            is_final = step["Status"]["State"] in _FINAL_STEP_STATES
            if is_final or self._fetch_cluster_status()["State"].startswith("TERMINATED"):
                break
            if time.monotonic() > deadline:
                return False
            time.sleep(min(self._poll_seconds, 2))
        return True

    def is_driver_running(self, status_file: Location) -> bool:
        """Return whether the step's driver may have started and has not reported its end."""
        status, step = self._relay_status(status_file), self._fetch_step()
        has_started = step is not None and "StartDateTime" in step["Status"].get("Timeline", {})
        return (has_started or bool(status)) and not status.keys() & {"record", "error"}

    def _resolve_id(self) -> bool:
        """Look up a cluster whose request got no response. Return whether there is a cluster."""
        if self._name and not self.id:
            with translate_aws_errors("EMR"):
                paginator = self._emr.get_paginator("list_clusters")
                pages = paginator.paginate(ClusterStates=ACTIVE_CLUSTER_STATES)
                clusters = (cluster for page in pages for cluster in page["Clusters"])
                self.id = next((c["Id"] for c in clusters if c["Name"] == self._name), None)
        return bool(self._name and self.id)

    def terminate_if_owned(self) -> None:
        try:
            if self.is_owned and self._resolve_id():
                with translate_aws_errors(str(self.id)):
                    self._emr.terminate_job_flows(JobFlowIds=[self.id])
                logger.info("Terminating cluster %s", self.id)
        except OSError as error:
            logger.warning("%s The cluster will end after its step", describe_os_error(error))
