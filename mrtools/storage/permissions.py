"""Copies the owner, group, mode and ACLs of a local file or directory to its replacement."""

import contextlib
import errno
import os
import stat
import sys

_ACL_ATTRIBUTES = ("system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl")


def _read_acls(path: os.PathLike[str]) -> dict[str, bytes]:
    acls = {}
    if sys.platform == "linux":
        for name in _ACL_ATTRIBUTES:
            try:
                acls[name] = os.getxattr(path, name)
            except OSError as error:
                if error.errno not in (errno.ENODATA, errno.ENOTSUP):
                    raise
    return acls


def _copy_acls(source: os.PathLike[str], target: os.PathLike[str]) -> None:
    if sys.platform == "linux":
        acls = _read_acls(source)
        for name in _read_acls(target).keys() - acls.keys():  # inherited from the parent
            os.removexattr(target, name)
        for name, value in acls.items():
            os.setxattr(target, name, value)


def copy_permissions(source: os.PathLike[str], target: os.PathLike[str]) -> None:
    """Give `target` the group, mode, ACLs and, where permitted, the owner of `source`.

    If the group or an ACL cannot be set, `target` becomes private: the mode's group bits would
    otherwise apply to other users than before.
    """
    status = os.stat(source)
    mode = stat.S_IMODE(status.st_mode)
    try:
        os.chown(target, -1, status.st_gid)
        _copy_acls(source, target)
    except OSError:
        mode &= stat.S_IRWXU
    os.chmod(target, mode)
    with contextlib.suppress(OSError):  # only a privileged user can change the owner
        os.chown(target, status.st_uid, -1)
