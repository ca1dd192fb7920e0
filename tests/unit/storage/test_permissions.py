import os
import stat
import struct
import sys
from pathlib import Path

import pytest

from mrtools.storage.atomic import write_atomically
from mrtools.storage.local import LocalPath

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sets POSIX ACLs")

ACCESS_ACL, DEFAULT_ACL = "system.posix_acl_access", "system.posix_acl_default"
# user::rwx, user:4321:rwx, group::---, mask::rwx, other::---, as (tag, permissions, id).
ACL_ENTRIES = [(1, 7, -1), (2, 7, 4321), (4, 0, -1), (16, 7, -1), (32, 0, -1)]
ACL = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ACL_ENTRIES)


def set_acl(path, attribute):
    try:
        os.setxattr(path, attribute, ACL)
    except OSError as error:
        pytest.skip(f"the file system has no ACLs: {error}")


@pytest.fixture(params=["file", "directory"])
def replace_target(request):
    """Create `target`, and return a function that replaces it."""

    def replace_file():
        with write_atomically(Path("target")) as path:
            path.write_text("new")

    def replace_directory():
        os.mkdir("new")
        LocalPath("./target").replace_with(LocalPath("./new"), LocalPath("./old"))

    replace = replace_file if request.param == "file" else replace_directory
    replace()
    return replace


def test_acl_is_kept(replace_target):
    set_acl("target", ACCESS_ACL)
    replace_target()
    assert os.getxattr("target", ACCESS_ACL) == ACL


def test_parents_default_acl_is_not_added(replace_target):
    set_acl(".", DEFAULT_ACL)
    replace_target()
    assert not {ACCESS_ACL, DEFAULT_ACL} & set(os.listxattr("target"))


def test_target_becomes_private_if_its_acl_cannot_be_set(replace_target, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    set_acl("target", ACCESS_ACL)
    monkeypatch.setattr(os, "setxattr", raise_permission_error)
    replace_target()
    assert stat.S_IMODE(os.stat("target").st_mode) == 0o700


@pytest.mark.skipif(os.getuid() != 0, reason="only root can change an owner")
def test_owner_is_kept(replace_target):
    os.chown("target", 4321, 4322)
    replace_target()
    assert (os.stat("target").st_uid, os.stat("target").st_gid) == (4321, 4322)
