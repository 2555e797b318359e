"""A loopback TCP relay that can add delay, limit the rate, reset its connections, or swallow everything."""

import asyncio
import contextlib
import threading
import time


class Relay:
    def __init__(self, target_port, round_trip=0.0, bits_per_second=float("inf")):
        self.is_black_hole = False
        self.carried = 0
        self._target_port = target_port
        self._delay = round_trip / 2
        self._rate = bits_per_second / 8
        self._writers = []
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        self._server = self._loop.run_until_complete(asyncio.start_server(self._connect, "127.0.0.1", 0))
        self.port = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def reset(self):
        for writer in self._writers:
            self._loop.call_soon_threadsafe(writer.transport.abort)

    async def _stop(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)

    async def _connect(self, near_reader, near_writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target_port)
        self._writers += [near_writer, far_writer]
        await asyncio.gather(self._carry(near_reader, far_writer), self._carry(far_reader, near_writer))

    async def _carry(self, reader, writer):
        queue, free_at = asyncio.Queue(), 0.0
        delivering = asyncio.create_task(self._deliver(queue, writer))
        with contextlib.suppress(OSError):
            while data := await reader.read(4096):
                if not self.is_black_hole:
                    free_at = max(free_at, time.monotonic()) + len(data) / self._rate
                    queue.put_nowait((free_at + self._delay, data))
        queue.put_nowait((0, b""))
        await delivering

    async def _deliver(self, queue, writer):
        while (item := await queue.get())[1] and not writer.is_closing():
            await asyncio.sleep(item[0] - time.monotonic())
            self.carried += len(item[1])
            writer.write(item[1])
        if not self.is_black_hole:
            writer.close()
