"""Word count, on mrjob's own command line.

python jobs/wordcount.py INPUT... --output-dir OUTPUT
"""

from mrtools import WordCount

if __name__ == "__main__":
    WordCount.run()
