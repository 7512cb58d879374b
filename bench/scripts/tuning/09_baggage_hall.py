"""Move an airport's bags from check-in through screening to the aircraft with asyncio."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, field

DESKS = 8
BAGS_PER_DESK = 13000
FLIGHTS = ["QX101", "QX214", "QX330", "QX478", "QX592", "QX605"]
CART_LIMIT = 450


@dataclass(order=True)
class Bag:
    rank: int
    tag: int
    flight: str = field(compare=False)
    weight: float = field(compare=False)
    density: list[int] = field(compare=False)
    route: list[str] = field(compare=False, default_factory=list)


class UnreadableTag(Exception):
    pass


async def work(turns):
    for _ in range(turns):
        await asyncio.sleep(0)


class Hall:
    def __init__(self):
        self.belt = asyncio.Queue(maxsize=40)
        self.search_room = asyncio.Queue(maxsize=8)
        self.chutes = {flight: asyncio.PriorityQueue(maxsize=25) for flight in FLIGHTS}
        self.tugs = asyncio.Semaphore(2)
        self.counts = Counter()

    async def check_in(self, desk):
        rng = random.Random(desk)
        for serial in range(BAGS_PER_DESK):
            bag = Bag(
                rank=0 if rng.random() < 0.15 else 1,
                tag=desk * 100000 + serial,
                flight=rng.choice(FLIGHTS),
                weight=round(rng.triangular(5, 32, 18), 1),
                density=[rng.randrange(100) for _ in range(3)],
            )
            bag.route.append(f"desk {desk}")
            if bag.weight > 28:
                self.counts["heavy"] += 1
                await work(2)
            await self.belt.put(bag)

    async def scan(self, bag):
        await work(1)
        if bag.tag % 53 == 0:
            raise UnreadableTag(bag.tag)
        return sum(bag.density) < 230

    async def screen(self, name):
        while True:
            bag = await self.belt.get()
            bag.route.append(name)
            try:
                cleared = await self.scan(bag)
            except UnreadableTag:
                self.counts["retagged"] += 1
                cleared = False
            await (self.chutes[bag.flight] if cleared else self.search_room).put(bag)
            self.belt.task_done()

    async def search(self):
        while True:
            bag = await self.search_room.get()
            bag.route.append("search")
            await work(3)
            if min(bag.density) > 90:
                self.counts["held back"] += 1
            else:
                await self.chutes[bag.flight].put(bag)
            self.search_room.task_done()

    async def carts(self, flight):
        cart, weight = [], 0.0
        while True:
            try:
                bag = await self.chutes[flight].get()
            except asyncio.QueueShutDown:
                break
            if weight + bag.weight > CART_LIMIT:
                yield cart
                cart, weight = [], 0.0
            cart.append(bag)
            weight += bag.weight
        if cart:
            yield cart

    async def load(self, flight):
        hold = []
        trips = 0
        async for cart in self.carts(flight):
            async with self.tugs:
                await work(4)
            hold.extend(cart)
            trips += 1
        searched = sum("search" in bag.route for bag in hold)
        tonnes = sum(bag.weight for bag in hold) / 1000
        return f"{flight}: {len(hold)} bags, {tonnes:.1f} t, {trips} carts, {searched} searched"


async def main():
    hall = Hall()
    async with asyncio.TaskGroup() as group:
        staff = [group.create_task(hall.screen(f"scanner {n}")) for n in range(5)]
        staff += [group.create_task(hall.search()) for _ in range(2)]
        loaders = [group.create_task(hall.load(flight)) for flight in FLIGHTS]
        await asyncio.gather(*(hall.check_in(desk) for desk in range(DESKS)))
        await hall.belt.join()
        await hall.search_room.join()
        for task in staff:
            task.cancel()
        for chute in hall.chutes.values():
            chute.shutdown()
    for loader in loaders:
        print(loader.result())
    print(dict(sorted(hall.counts.items())))


if __name__ == "__main__":
    asyncio.run(main())
