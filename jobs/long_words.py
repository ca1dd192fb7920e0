"""A subclass of the topical job that filters records and words.

mrtools run jobs/long_words.py posts.jsonl counts -- --min-length 6 --top 10
"""

from mrtools import TopicalWordCount


class LongWords(TopicalWordCount):
    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--min-length", type=int, default=5)

    def keep_record(self, topic: str, text: str) -> bool:
        return not text.startswith("RT ")

    def keep_word(self, word: str) -> bool:
        return len(word) >= self.options.min_length


if __name__ == "__main__":
    LongWords.run()
