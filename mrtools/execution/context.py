"""What a job sees of the task that it runs in."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mrtools.backend import Backend
from mrtools.execution.directory_names import OutputName
from mrtools.execution.output_buffer import Data
from mrtools.results.record import COUNTER_GROUP

# The keys of `TaskMetrics.aggregates` that every job has.
TASKS, PART_SIZES = "tasks", "part sizes"
DIRECTORIES = "directories"  # keyed by the JSON of an OutputName
NAMED_OUTPUTS, EVENTS = "named outputs", "events"
FIRST_SKIPPED = "first skipped"  # keyed by the JSON of [file range, offset, problem]
VALID_INPUT, KERNEL_CALLS = "valid input", "kernel calls"  # in EVENTS


class TaskMetrics:
    """Sums that tasks send to the driver. They travel as output, so a retry never adds twice."""

    def __init__(self) -> None:
        self.counters: defaultdict[str, Counter[str]] = defaultdict(Counter)  # shown to the user
        self.aggregates: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def encode_line(self) -> bytes:
        return json.dumps([self.counters, self.aggregates]).encode() + b"\n"

    def add_line(self, line: bytes) -> None:
        for totals, groups in zip((self.counters, self.aggregates), json.loads(line), strict=True):
            for group, counts in groups.items():
                totals[group].update(counts)


@dataclass
class TaskContext:
    step: int
    reducer_count: int
    backend: Backend
    scratch_directory: str
    write_output: Callable[[OutputName, Data], None]  # to that subdirectory of OUTPUT
    start_parts: Callable[[int, str], None]  # later output goes to parts with this index and suffix
    metrics: TaskMetrics = field(default_factory=TaskMetrics)

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        if not isinstance(amount, int):
            raise TypeError(f"amount must be an integer, got {amount!r}")
        self.metrics.counters[str(group)][str(counter)] += amount

    def add_count(self, counter: str, amount: int) -> None:
        """Add to a built-in counter."""
        self.metrics.counters[COUNTER_GROUP][counter] += amount

    def bind_job(self, job: Any) -> None:
        """Send an `MRJob`'s counters and named outputs to this task."""
        job.increment_counter = self.increment_counter
        job.set_status = lambda message: None
        if named_outputs := getattr(job, "NAMED_OUTPUTS", None):
            job.write_to = self._create_named_writer(named_outputs)

    def _create_named_writer(self, outputs: Mapping[str, Any]) -> Callable[[str, Any, Any], None]:
        protocols = {name: p() if isinstance(p, type) else p for name, p in outputs.items()}
        record_counts = self.metrics.aggregates[NAMED_OUTPUTS]

        def write_to(name: str, key: Any, value: Any) -> None:
            if name not in protocols:
                raise ValueError(f"{name!r} is not in NAMED_OUTPUTS, which has {list(protocols)}")
            self.write_output(name, protocols[name].write(key, value) + b"\n")
            record_counts[name] += 1

        return write_to
