"""A guide gives the console a hint to show, from where the user is and what they have done. The demo has one."""

from collections.abc import Callable, Collection
from typing import Literal

from tui.view.host_view import HostView

Deed = Literal["explained", "probed", "repaired", "compared two files", "read the output"]
Guide = Callable[[HostView, Collection[Deed]], str]
