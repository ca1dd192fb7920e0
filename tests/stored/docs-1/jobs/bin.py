"""Lines binned by keyword, on mrjob's own command line.

python jobs/bin.py INPUT... --output-dir OUTPUT -k KEYWORD
"""

from mrtools import BinLines

if __name__ == "__main__":
    BinLines.run()
