"""Run an animation studio's render farm: artists submit shots, nodes render their frames."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, field

ARTISTS = 6
SHOTS_EACH = 350
NODES = 10


class RenderError(Exception):
    pass


@dataclass
class Shot:
    name: str
    length: int
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    frames: dict[int, int] = field(default_factory=dict)


@dataclass(order=True)
class Frame:
    priority: int
    ticket: int
    shot: Shot = field(compare=False)
    number: int = field(compare=False)
    passes: int = field(compare=False)


class Farm:
    def __init__(self):
        self.waiting = asyncio.PriorityQueue(maxsize=40)
        self.rendered = asyncio.Queue(maxsize=16)
        self.licences = asyncio.Semaphore(4)
        self.cache_lock = asyncio.Lock()
        self.cache = {}
        self.stats = Counter()
        self.rng = random.Random(24)

    async def submit(self, shot, number, priority, passes):
        self.stats["submitted"] += 1
        await self.waiting.put(Frame(priority, self.stats["submitted"], shot, number, passes))

    async def scenery(self, shot):
        async with self.cache_lock:
            if shot.name not in self.cache:
                self.stats["scenery loads"] += 1
                await asyncio.sleep(0)
                if len(self.cache) >= 4:
                    del self.cache[next(iter(self.cache))]
                self.cache[shot.name] = sum(map(ord, shot.name))
            return self.cache[shot.name]

    async def passes(self, frame):
        seed = await self.scenery(frame.shot)
        for layer in range(frame.passes):
            await asyncio.sleep(0)
            if self.rng.random() < 0.02:
                raise RenderError(f"{frame.shot.name} frame {frame.number}")
            yield (seed * (frame.number + 3) + layer * 41) % 256

    async def render(self, frame):
        while True:
            try:
                layers = [layer async for layer in self.passes(frame)]
            except RenderError:
                self.stats["retries"] += 1
            else:
                break
        if frame.passes > 2:
            async with self.licences:
                await asyncio.sleep(0)
                self.stats["denoised"] += 1
        return sum(layers) // len(layers)

    async def node(self):
        done = 0
        while True:
            try:
                frame = await self.waiting.get()
            except asyncio.QueueShutDown:
                return done
            await self.rendered.put((frame, await self.render(frame)))
            self.waiting.task_done()
            done += 1

    async def compositor(self):
        while (item := await self.rendered.get()) is not None:
            frame, brightness = item
            frame.shot.frames[frame.number] = brightness
            if len(frame.shot.frames) == frame.shot.length:
                frame.shot.finished.set()


async def artist(farm, desk):
    rng = random.Random(desk)
    approved = 0
    for take in range(SHOTS_EACH):
        shot = Shot(f"reel{desk}-{take:03d}", rng.randint(12, 60))
        priority = rng.randint(1, 3)
        for number in range(shot.length):
            await farm.submit(shot, number, priority, rng.randint(1, 4))
        await shot.finished.wait()
        approved += 110 < sum(shot.frames.values()) / shot.length < 145
    return approved


async def main():
    farm = Farm()
    async with asyncio.TaskGroup() as group:
        nodes = [group.create_task(farm.node()) for _ in range(NODES)]
        group.create_task(farm.compositor())
        approved = await asyncio.gather(*(artist(farm, desk) for desk in range(ARTISTS)))
        await farm.waiting.join()
        farm.waiting.shutdown()
        await farm.rendered.put(None)
    print("approved shots:", approved)
    print("frames by node:", [node.result() for node in nodes])
    print(dict(sorted(farm.stats.items())))


if __name__ == "__main__":
    asyncio.run(main())
