"""An mrjob job that counts words, and then how many words have each count."""

from mrjob.job import MRJob
from mrjob.step import MRStep


class FrequencySpectrum(MRJob):
    def split_line(self, _, line):
        for word in line.split():
            yield word, 1

    def sum_counts(self, key, counts):
        yield key, sum(counts)

    def emit_frequency(self, _, counts):
        yield str(sum(counts)), 1

    def steps(self):
        return [
            MRStep(mapper=self.split_line, combiner=self.sum_counts, reducer=self.emit_frequency),
            MRStep(reducer=self.sum_counts),
        ]


if __name__ == "__main__":
    FrequencySpectrum.run()
