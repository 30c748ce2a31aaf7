"""Writing a file so that it is always either the old one or the new one."""

import os
import stat
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


def write_atomically(path: FilePath, *pieces: bytes | memoryview) -> None:
    """Replace `path` with the pieces. After a crash or a full disk, the old file is whole."""
    target = os.path.realpath(path)  # write through a link, not over it
    existing = os.stat(target) if os.path.exists(target) else None
    if existing and not stat.S_ISREG(existing.st_mode):
        raise OSError(f"cannot write {os.fspath(path)!r}: it is not a regular file")
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".streammetrics-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if existing:
                os.chmod(temporary, stat.S_IMODE(existing.st_mode))
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)
