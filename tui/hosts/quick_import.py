"""What surrounds the import of asyncssh, which every launch over SSH waits for."""

import contextlib
import ctypes.util
import importlib.util
import sys
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def quick_and_quiet() -> Iterator[None]:
    """For each optional library that the loader's cache lacks, ``find_library`` would run gcc and ld.

    That takes as long as all the rest of the import. And cryptography warns of each old cipher that is imported.
    """
    if importlib.util.find_spec("OpenSSL") is None:  # this module would fail for want of it, but only after 30 ms
        sys.modules.setdefault("asyncssh.crypto.x509", None)  # type: ignore[arg-type]
    thorough = ctypes.util.find_library
    ctypes.util.find_library = getattr(ctypes.util, "_findSoname_ldconfig", thorough)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        ctypes.util.find_library = thorough
