"""The equivalents of `show` and `export` in DuckDB."""

import duckdb
from common import call_selected_function


def _build_scan(result_directory, group_column=""):
    columns = f"columns={{{group_column} 'word': 'VARCHAR', 'count': 'BIGINT'}}"
    return (
        f"read_csv('{result_directory}/part-*', {columns}, delim='\t', quote='', auto_detect=false)"
    )


def show_top_rows_duckdb(result_directory, output_directory):
    duckdb.sql(f"FROM {_build_scan(result_directory)} ORDER BY count DESC, word LIMIT 20").show()


def export_rows_duckdb(result_directory, output_directory, file_name):
    duckdb.sql(f"COPY (FROM {_build_scan(result_directory)}) TO '{output_directory}/{file_name}'")


def rank_rows_duckdb(result_directory, output_directory, file_name):
    scan = _build_scan(result_directory, "'file': 'VARCHAR',")
    duckdb.sql(f"CREATE TABLE counts AS FROM {scan}")
    duckdb.sql(f"""
        COPY (
            WITH totals AS (SELECT file, sum(count) AS total FROM counts GROUP BY file),
                frequencies AS (SELECT word, count(*) AS frequency FROM counts GROUP BY word)
            SELECT file, word, count,
                count / total * ln((SELECT count(*) FROM totals) / frequency) AS score
            FROM counts JOIN totals USING (file) JOIN frequencies USING (word)
            QUALIFY row_number() OVER (PARTITION BY file ORDER BY score DESC, word) <= 100
            ORDER BY file, score DESC, word
        ) TO '{output_directory}/{file_name}'""")


if __name__ == "__main__":
    call_selected_function(globals())
