"""Word count for each topic, on mrjob's own command line.

python jobs/topical.py INPUT... --output-dir OUTPUT
"""

from mrtools import TopicalWordCount

if __name__ == "__main__":
    TopicalWordCount.run()
