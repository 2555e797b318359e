"""The console on a Ray head node that is made of scripts. tests/real has a real one."""

import contextlib

from tests.support.console import showing
from tests.support.scripted_ray import JOB, ray_head


@contextlib.asynccontextmanager
async def on_the_jobs_row(lab):
    async with showing([ray_head(lab)], (80, 24)) as console:
        await console.sees("running, on 127.0.0.1", "question")
        await console.press("g")
        await console.sees("T Tasks")
        yield console


async def test_a_long_id_is_seen_to_be_cut(lab):
    async with on_the_jobs_row(lab) as console:
        await console.sees("│› …TzLm2Xc7d ● running")
        await console.press("G", "x")
        await console.sees("Ray is not", "J All of job …TzLm2Xc7d instead")
        await console.press("J")
        await console.sees(f"Stop Ray job {JOB} on head?")


async def test_a_pause_promises_only_the_driver_and_a_resume_undoes_it(lab):
    async with on_the_jobs_row(lab) as console:
        await console.press("p")
        await console.sees(f"Pause Ray job {JOB} on head?", "Only its driver is paused.")
        assert "freezes the job" not in console.text
        await console.press("y")
        await console.sees("Paused, verified")
        await console.press("escape")
        await console.sees("p Resume")
        await console.press("p")
        await console.sees("y Resume")
        await console.press("y")
        await console.sees("Resumed, verified")


async def test_the_key_to_kill_offers_the_stop_that_ray_will_make(lab):
    async with on_the_jobs_row(lab) as console:
        await console.press("X")
        await console.sees(f"Stop Ray job {JOB} on head?", "Asks Ray to stop it", "y Stop  Esc Cancel")
        await console.press("y")
        await console.sees("Ray has recorded it as STOPPED", "Stopped, verified")
        lab.wait_for_mark("stopped")


async def test_a_restart_is_refused_with_what_to_do_instead(lab):
    async with on_the_jobs_row(lab) as console:
        await console.press("G", "A")
        await console.sees("would be started outside it", "press x on the row of job")
        assert "Use press" not in console.text
