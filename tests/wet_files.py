"""Builds WET files."""


def encode_wet_record(body, url="http://a.example/", record_type="conversion"):
    body = body.encode() if isinstance(body, str) else body
    header = (
        f"WARC/1.0\r\nWARC-Type: {record_type}\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Date: 2024-05-01T00:00:00Z\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return header.encode() + body + b"\r\n\r\n"


WARCINFO = encode_wet_record("software: no", record_type="warcinfo")
