"""Hadoop's codecs, and the errors for input that is not text.

Hadoop's own codec classes wrote the stored files, with a Snappy buffer of 4 KiB. `lines.*` was
written line by line, and `one-write.snappy` at once, which puts several chunks into one block.
"""

import random
import zlib
from pathlib import Path

import pytest
from support import ROOT, read_rows, write_files

import mrtools
from mrtools.formats.compression import decompress_chunks, get_codec

STORED = ROOT / "tests/stored/hadoop-3.4.2-codecs"
TEXT = "".join(f"fig café w{index % 10}\n" for index in range(1000)).encode()
NAMES = "lines.deflate", "lines.snappy", "one-write.snappy"
JOBS = {
    "wordcount": lambda name, **options: mrtools.wordcount(name, runner="inline", **options),
    "bin": lambda name, **options: mrtools.bin_lines(name, None, "fig", runner="inline", **options),
}
each_job = pytest.mark.parametrize("run_job", JOBS.values(), ids=JOBS)


def test_counts_the_files_that_hadoop_wrote(each_runner):
    each_runner(["wordcount", STORED, "out", "--top", "2"])
    assert read_rows() == ["café 3000", "fig 3000"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("chunk_size", [7, 1 << 20])
def test_concatenated_files_decompress_in_bounded_chunks(name, chunk_size):
    data = (STORED / name).read_bytes() * 2
    pieces = (data[start : start + 5] for start in range(0, len(data), 5))
    chunks = list(decompress_chunks(pieces, get_codec(name), chunk_size))
    assert b"".join(chunks) == TEXT * 2
    assert max(map(len, chunks)) < 2 * chunk_size


def test_large_deflate_file_is_read_whole():
    data = random.Random(0).randbytes(300_000) + bytes(3_000_000)
    assert b"".join(decompress_chunks([zlib.compress(data)], "deflate", 1 << 16)) == data


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-6], lambda data: data + b"\0", lambda data: b"plain text"],
    ids=["truncated", "trailing-byte", "not-compressed"],
)
def test_damaged_file_is_named_even_with_skip_bad(name, damage):
    write_files({name: damage((STORED / name).read_bytes())})
    with pytest.raises(mrtools.JobFailed, match=f"{name}: .*truncated or damaged"):
        JOBS["wordcount"](name, skip_bad=True)


@each_job
@pytest.mark.parametrize("suffix", [".lz4", ".lzo", ".br", ".7z", ".rar", ".Z", ".csv.LZ4"])
def test_other_compression_is_not_text(run_job, suffix):
    write_files({f"in{suffix}": b"\x0b\x01\x80fig\n\x03"})
    with pytest.raises(mrtools.JobFailed, match=f"in{suffix}: this is not text.*Decompress"):
        run_job(f"in{suffix}", skip_bad=True)


@each_job
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    ["fig\n", "Ошибка диска fig\r\n", "磁盘错误一再发生 fig\n请检查服务器的配置文件\n" * 3],
    ids=["latin", "cyrillic", "chinese"],
)
def test_utf16_without_a_byte_order_mark_names_its_encoding(run_job, text, encoding):
    Path("in").write_bytes(text.encode(encoding))
    with pytest.raises(mrtools.JobFailed, match=f"in: it is UTF-16 .*{encoding}"):
        run_job("in", skip_bad=True)
    assert "fig" in str(list(run_job("in", encoding=encoding)))


@each_job
@pytest.mark.parametrize(
    "data",
    [
        b"fig\0\n",
        b"a\0b\0 and a fig\n",
        bytes(5000) + b"fig\n",
        b"fig\n\0\0\0\0\0\0\0\0plum\n",
        b"fig up\n\0" * 50,
        b"\x1b[1m fig \n\0" * 50,
        b"fig\0plum\0pear\0",
    ],
    ids=["one", "two", "sparse", "after-crash", "c-strings", "colored-c-strings", "separators"],
)
def test_log_with_nul_bytes_is_text(run_job, data):
    write_files({"in": data})
    assert "fig" in str(list(run_job("in")))
