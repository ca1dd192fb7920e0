"""The equivalent of `bin` in ClickHouse and DuckDB."""

from common import call_selected_function, read_sql_literals, run_clickhouse


def _build_bin_expression(column, keywords_file):
    cases = " ".join(
        f"WHEN position({keyword} IN {column}) > 0 THEN {keyword}"
        for keyword in read_sql_literals(keywords_file)
    )
    return f"CASE {cases} ELSE 'no_match' END"


def bin_lines_clickhouse(input_path, output_directory, keywords_file):
    run_clickhouse(f"""INSERT INTO FUNCTION
        file('{output_directory}/{{_partition_id}}/part-0', LineAsString, 'line String')
        PARTITION BY {_build_bin_expression("line", keywords_file)}
        SELECT line FROM file('{input_path}', LineAsString)""")


def bin_records_clickhouse(input_path, output_directory, keywords_file):
    file_format = "CSVWithNames" if input_path.endswith(".csv") else "JSONEachRow"
    layout = f"{file_format}, 'topicId Int64, text String'"
    run_clickhouse(f"""INSERT INTO FUNCTION
        file('{output_directory}/{{_partition_id}}/part-0', {layout})
        PARTITION BY {_build_bin_expression("text", keywords_file)}
        SELECT * FROM file('{input_path}', {layout})""")


def bin_records_duckdb(input_path, output_directory, keywords_file):
    import duckdb

    file_format = "csv" if input_path.endswith(".csv") else "json"
    duckdb.sql(f"""COPY (
            SELECT *, {_build_bin_expression("text", keywords_file)} AS bin FROM '{input_path}'
        ) TO '{output_directory}' (FORMAT {file_format}, PARTITION_BY bin, OVERWRITE_OR_IGNORE)""")


if __name__ == "__main__":
    call_selected_function(globals())
