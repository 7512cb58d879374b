"""A load test for an in-process chat server with rooms, a moderator and many readers."""

import asyncio
from collections import defaultdict, deque

ROOMS = ["general", "random", "help", "games", "music"]
PHRASES = ["hello there", "anyone around", "buy cheap pills", "see you later", "that works, thanks"]
USERS = 40
MESSAGES_EACH = 1900


class Subscription:
    """An inbox that can be read with `async for`."""

    def __init__(self, broker, rooms):
        self.broker = broker
        self.rooms = rooms
        self.backlog = deque()
        self.news = asyncio.Event()
        self.closed = False

    async def __aenter__(self):
        for room in self.rooms:
            self.broker.listeners[room].append(self)
        return self

    async def __aexit__(self, *exc_info):
        for room in self.rooms:
            self.broker.listeners[room].remove(self)

    def __aiter__(self):
        return self

    async def __anext__(self):
        while not self.backlog:
            if self.closed:
                raise StopAsyncIteration
            self.news.clear()
            await self.news.wait()
        return self.backlog.popleft()

    def deliver(self, message):
        self.backlog.append(message)
        self.news.set()


class Broker:
    def __init__(self):
        self.listeners = defaultdict(list)
        self.requests = asyncio.PriorityQueue()
        self.slots = asyncio.Semaphore(8)
        self.serial = 0

    async def moderate(self):
        while True:
            _, _, text, verdict = await self.requests.get()
            if text is None:
                return
            if any(word in ("cheap", "pills") for word in text.split()):
                verdict.set_exception(PermissionError(text))
            else:
                verdict.set_result(text.capitalize())

    async def publish(self, sender, room, text):
        async with self.slots:
            self.serial += 1
            verdict = asyncio.get_running_loop().create_future()
            await self.requests.put((room != "help", self.serial, text, verdict))
            message = {"from": sender, "room": room, "text": await verdict}
            for subscription in self.listeners[room]:
                subscription.deliver(message)

    async def shut_down(self):
        await self.requests.put((True, self.serial + 1, None, None))
        for subscriptions in self.listeners.values():
            for subscription in subscriptions:
                subscription.closed = True
                subscription.news.set()


async def talk(broker, user):
    blocked = 0
    for n in range(MESSAGES_EACH):
        room = ROOMS[(user + n * n) % len(ROOMS)]
        try:
            await broker.publish(user, room, f"{PHRASES[(user * n + n // 7) % 5]} {n}")
        except PermissionError:
            blocked += 1
    return blocked


async def listen(broker, user):
    characters = 0
    heard = defaultdict(int)
    async with Subscription(broker, ["general", ROOMS[1 + user % 4]]) as inbox:
        async for message in inbox:
            if message["from"] != user:
                heard[message["room"]] += 1
                characters += len(message["text"])
    return sorted(heard.items()), characters


async def load_test():
    broker = Broker()
    async with asyncio.TaskGroup() as group:
        group.create_task(broker.moderate())
        readers = [group.create_task(listen(broker, user)) for user in range(USERS)]
        await asyncio.sleep(0)
        blocked = await asyncio.gather(*[talk(broker, user) for user in range(USERS)])
        await broker.shut_down()

    print(broker.serial, "messages,", sum(blocked), "blocked")
    for user in range(0, USERS, 9):
        print("user", user, *readers[user].result())
    print("characters delivered:", sum(reader.result()[1] for reader in readers))


asyncio.run(load_test())
