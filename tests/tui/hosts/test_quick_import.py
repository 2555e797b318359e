import subprocess
import sys

_LISTING_PROGRAMS = """
import ctypes.util, sys
before = ctypes.util.find_library
sys.addaudithook(lambda event, details: event == "subprocess.Popen" and print(details[0]))
import tui.hosts.builtin_ssh
assert ctypes.util.find_library is before
"""


def test_importing_the_ssh_client_runs_no_compiler_and_no_linker():
    programs = subprocess.run([sys.executable, "-c", _LISTING_PROGRAMS], capture_output=True, text=True, check=True)
    assert set(programs.stdout.split()) <= {"/sbin/ldconfig"}
