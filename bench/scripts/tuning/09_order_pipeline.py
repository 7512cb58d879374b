"""Shops send orders through checking, picking and shipping, joined by bounded queues."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

SHOPS = 6
ORDERS_PER_SHOP = 14000
PICKERS = 5
CATALOGUE = {f"SKU{n:03}": (199 + n * 37 % 4000, 50 + n * 91 % 1500) for n in range(120)}


class InvalidOrder(Exception):
    pass


@dataclass
class Order:
    number: int
    shop: str
    items: list
    cents: int = 0
    grams: int = 0


class Warehouse:
    def __init__(self):
        self.stock = dict.fromkeys(CATALOGUE, 200)
        self.lock = asyncio.Lock()
        self.restocks = 0

    async def restock(self, sku):
        await asyncio.sleep(0)
        self.stock[sku] += 200
        self.restocks += 1

    async def take(self, sku, quantity):
        async with self.lock:
            if self.stock[sku] < quantity:
                await self.restock(sku)
            self.stock[sku] -= quantity
        return CATALOGUE[sku]


async def shop(index, queue):
    rng = random.Random(index)
    skus = [*CATALOGUE, "DISCONTINUED"]
    for n in range(ORDERS_PER_SHOP):
        items = [(rng.choice(skus), rng.randint(1, 4)) for _ in range(rng.randint(1, 4))]
        await queue.put(Order(index * ORDERS_PER_SHOP + n, f"shop-{index}", items))
        if n % 10 == 0:
            await asyncio.sleep(0)


async def validate(order):
    for sku, _ in order.items:
        if sku not in CATALOGUE:
            raise InvalidOrder(f"order {order.number}: no such item {sku}")
    return order


async def checker(inbox, outbox, rejected):
    while True:
        order = await inbox.get()
        try:
            await outbox.put(await validate(order))
        except InvalidOrder:
            rejected[order.shop] += 1
        finally:
            inbox.task_done()


async def picker(warehouse, inbox, outbox):
    while True:
        order = await inbox.get()
        for sku, quantity in order.items:
            cents, grams = await warehouse.take(sku, quantity)
            order.cents += cents * quantity
            order.grams += grams * quantity
        await asyncio.sleep(0)
        await outbox.put(order)
        inbox.task_done()


async def pallets(queue, size):
    pallet = []
    while (order := await queue.get()) is not None:
        pallet.append(order)
        if len(pallet) == size:
            yield pallet
            pallet = []
    if pallet:
        yield pallet


async def shipper(queue):
    revenue = Counter()
    count = grams = 0
    async for pallet in pallets(queue, 25):
        count += 1
        grams += sum(order.grams for order in pallet)
        for order in pallet:
            revenue[order.shop] += order.cents
    return count, grams, revenue


async def main():
    new, checked, picked = (asyncio.Queue(maxsize=size) for size in (50, 20, 20))
    warehouse = Warehouse()
    rejected = Counter()
    workers = [asyncio.create_task(checker(new, checked, rejected)) for _ in range(2)]
    workers += [asyncio.create_task(picker(warehouse, checked, picked)) for _ in range(PICKERS)]
    shipping = asyncio.create_task(shipper(picked))

    await asyncio.gather(*(shop(index, new) for index in range(SHOPS)))
    await new.join()
    await checked.join()
    await picked.put(None)
    count, grams, revenue = await shipping
    for worker in workers:
        worker.cancel()
    await asyncio.gather(*workers, return_exceptions=True)

    print(f"{count} pallets, {grams / 1000:,.1f} kg, {warehouse.restocks} restocks")
    for name, cents in sorted(revenue.items()):
        print(f"{name}: {cents / 100:12,.2f}, {rejected[name]} rejected")
    print("lowest stock:", sorted(warehouse.stock.items(), key=lambda item: item[1])[:3])


if __name__ == "__main__":
    asyncio.run(main())
