"""A link that delays packets, so that TCP's handshake and slow start take the round trips that they really do.

Run it only in a network namespace of your own. What is sent to FAR comes from FAR to NEAR, half a round trip later.
"""

import collections
import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import time

NEAR, FAR = "192.0.2.1", "192.0.2.2"  # kept for documentation, and so nobody's
_DEVICE = "far0"
_SET_DEVICE, _BARE_IP_PACKETS = 0x400454CA, 0x1001


@contextlib.contextmanager
def far_link(round_trip):
    with open("/dev/net/tun", "r+b", buffering=0) as tun:
        fcntl.ioctl(tun, _SET_DEVICE, struct.pack("16sH22x", _DEVICE.encode(), _BARE_IP_PACKETS))
        for command in (
            f"address add {NEAR} peer {FAR} dev {_DEVICE}",
            f"link set {_DEVICE} txqueuelen 10000 up",
            f"route replace {FAR} dev {_DEVICE} congctl cubic",
        ):
            subprocess.run(["ip", *command.split()], check=True)
        argv = [sys.executable, __file__, str(round_trip / 2)]
        with subprocess.Popen(argv, stdin=tun) as mirror:
            try:
                yield
            finally:
                mirror.kill()


def _mirror(tun, delay):
    """Swapping the two addresses leaves every checksum right."""
    travelling = collections.deque()
    while True:
        wait = max(0, travelling[0][0] - time.monotonic()) if travelling else None
        if select.select([tun], [], [], wait)[0]:
            packet = os.read(tun, 2048)
            if packet[0] >> 4 == 4:
                travelling.append((time.monotonic() + delay, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))
        while travelling and travelling[0][0] <= time.monotonic():
            os.write(tun, travelling.popleft()[1])


if __name__ == "__main__":
    _mirror(0, float(sys.argv[1]))
