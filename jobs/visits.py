"""A secondary sort with named outputs: the pages that each user visited, in time order.

Input lines are `user,2024-05-01T09:30,/page`.

mrtools run jobs/visits.py clicks.csv visits
"""

from collections.abc import Iterator

from mrjob.protocol import JSONValueProtocol, TextValueProtocol

from mrtools import Job


class Visits(Job):
    SORT_VALUES = True  # values sort by their JSON encoding, so the time comes first
    NAMED_OUTPUTS = {"malformed": TextValueProtocol, "bounces": JSONValueProtocol}

    def mapper(self, _: None, line: str) -> Iterator[tuple[str, list[str]]]:
        match line.split(","):
            case [user, time, page]:
                yield user, [time, page]
            case _:
                self.write_to("malformed", None, line)

    def reducer(self, user: str, clicks: Iterator[list[str]]) -> Iterator[tuple[str, list[str]]]:
        pages = [page for _, page in clicks]
        if len(pages) == 1:
            self.write_to("bounces", None, {"user": user, "page": pages[0]})
        else:
            yield user, pages


if __name__ == "__main__":
    Visits.run()
