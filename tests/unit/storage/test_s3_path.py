import pytest

from mrtools.errors import Refused
from mrtools.storage import s3
from mrtools.storage.commit import OutputCommitter
from mrtools.storage.stores import Stores


@pytest.fixture
def stores(aws):
    return Stores({}, {})


def test_empty_truncated_page_does_not_hide_foreign_keys(aws, stores, monkeypatch):
    aws.put_object("out/thesis.txt", b"user data")
    client = stores.aws.get_client("s3")
    list_objects = client.list_objects_v2

    def list_with_empty_first_page(ContinuationToken=None, **parameters):
        if ContinuationToken is None:
            return {"IsTruncated": True, "NextContinuationToken": "start"}
        if ContinuationToken != "start":
            parameters["ContinuationToken"] = ContinuationToken
        return list_objects(**parameters)

    monkeypatch.setattr(client, "list_objects_v2", list_with_empty_first_page)
    with pytest.raises(Refused, match=r"thesis\.txt"):
        OutputCommitter(stores.get_location(aws.get_uri("out")), "out", True, "run").check_target()


@pytest.mark.parametrize("max_single_copy_bytes", [1 << 20, 0], ids=["single", "managed"])
def test_commit_keeps_the_kms_key(aws, stores, monkeypatch, max_single_copy_bytes):
    monkeypatch.setattr(s3, "MAX_SINGLE_COPY_BYTES", max_single_copy_bytes)
    encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": "finance"}
    names = {"part-00000": b"fig", "_SUCCESS": b""}
    for name, data in names.items():
        aws.s3.put_object(Bucket=aws.bucket, Key=f"new/{name}", Body=data, **encryption)
    root = stores.get_location(aws.get_uri(""))
    (root / "out").replace_with(root / "new", root / "old")
    for name in names:
        metadata = aws.s3.head_object(Bucket=aws.bucket, Key=f"out/{name}")
        assert metadata.items() >= encryption.items()


def test_short_server_side_copy_gets_no_success_file(aws, stores, monkeypatch):
    aws.put_object("new/part-00000", b"fig")
    aws.put_object("new/_SUCCESS", b"")
    client = stores.aws.get_client("s3")
    monkeypatch.setattr(client, "copy_object", lambda Key, **_: aws.put_object(Key, b"f"))
    root = stores.get_location(aws.get_uri(""))
    with pytest.raises(OSError, match="has 1 bytes, expected 3"):
        (root / "out").replace_with(root / "new", root / "old")
    assert "_SUCCESS" not in aws.read_objects("out/")
