import asyncio
import datetime
import unittest

import aio_pika
import aiormq
from aio_pika import Message
from aio_pika.patterns import RPC, Master, NackMessage

from brokers import CONSUMER, HOME, PATIENCE_S, PUBLISHER, new_name


def soon(awaitable):
    return asyncio.wait_for(awaitable, PATIENCE_S)


async def take(queue, count):
    async def gather():
        taken = []
        async with queue.iterator() as messages:
            async for message in messages:
                async with message.process():
                    taken.append(message)
                if len(taken) == count:
                    return taken

    return await soon(gather())


class AioPika(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.home, self.publisher, self.consumer = [await self.channel(url) for url in (HOME, PUBLISHER, CONSUMER)]

    async def channel(self, url, **options):
        connection = await aio_pika.connect_robust(url)
        self.addAsyncCleanup(connection.close)
        return await connection.channel(**options)

    async def queue(self, **options):
        """Declared at the home, and given as the consumer sees it."""
        declared = await self.home.declare_queue(new_name(), durable=True, **options)
        return await self.consumer.get_queue(declared.name)

    def send(self, queue, body, **properties):
        return self.publisher.default_exchange.publish(Message(body, **properties), queue.name, timeout=PATIENCE_S)

    async def test_concurrent_publishes_are_confirmed_and_arrive_in_order(self):
        queue, bodies = await self.queue(), [b"%d" % number for number in range(300)]
        confirms = await asyncio.gather(*(self.send(queue, body, delivery_mode=2) for body in bodies))
        self.assertEqual({confirm.name for confirm in confirms}, {"Basic.Ack"})
        await self.consumer.set_qos(prefetch_count=20)
        self.assertEqual([message.body for message in await take(queue, len(bodies))], bodies)

    async def test_field_types(self):
        headers = {
            "widths": [1, 200, -300, 40000, -70000, 2**31, 2**40],
            "table": {"float": 1.5, "time": datetime.datetime(2020, 2, 29), "bytes": bytearray(b"\xff")},
        }
        queue = await self.queue()
        await self.send(queue, b"", headers=headers)
        self.assertEqual(dict((await queue.get()).headers), headers)

    async def test_a_return_raises(self):
        channel = await self.channel(PUBLISHER, on_return_raises=True)
        with self.assertRaises(aiormq.exceptions.PublishError) as caught:
            await soon(channel.default_exchange.publish(Message(b"lost"), new_name()))
        self.assertEqual(caught.exception.frame.reply_text, "NO_ROUTE")

    async def test_a_nack_raises(self):
        queue = await self.queue(arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        await self.send(queue, b"fits")
        with self.assertRaises(aiormq.exceptions.DeliveryError):
            await self.send(queue, b"too many")

    async def test_transactions(self):
        queue, channel = await self.queue(), await self.channel(PUBLISHER, publisher_confirms=False)
        with self.assertRaises(ZeroDivisionError):
            async with channel.transaction():
                await channel.default_exchange.publish(Message(b"undone"), queue.name)
                raise ZeroDivisionError
        async with channel.transaction():
            await channel.default_exchange.publish(Message(b"done"), queue.name)
        self.assertEqual((await queue.get()).body, b"done")
        self.assertIsNone(await queue.get(fail=False))

    async def test_an_expired_message_is_dead_lettered(self):
        exchange, dead = await self.home.declare_exchange(new_name(), "fanout", auto_delete=True), await self.queue()
        await dead.bind(exchange.name)
        await self.send(await self.queue(arguments={"x-dead-letter-exchange": exchange.name}), b"old", expiration=0.02)
        [message] = await take(dead, 1)
        self.assertEqual((message.body, message.expiration), (b"old", None))
        self.assertEqual(message.headers["x-death"][0]["reason"], "expired")

    async def test_the_rpc_pattern(self):
        async def divide(*, left, right):
            return left / right

        name = new_name()
        server, client = await RPC.create(self.consumer), await RPC.create(self.publisher)
        await server.register(name, divide, auto_delete=True)
        self.assertEqual(await soon(client.call(name, {"left": 6, "right": 3})), 2)
        with self.assertRaises(ZeroDivisionError):
            await soon(client.call(name, {"left": 6, "right": 0}))
        with self.assertRaises(aio_pika.exceptions.MessageProcessError):
            await soon(client.call(new_name()))
        await client.close()
        await server.close()

    async def test_the_master_pattern_retries_a_task(self):
        queue, tries, done = await self.queue(), [], asyncio.Event()

        async def work(*, job):
            tries.append(job)
            if len(tries) == 1:
                raise NackMessage(requeue=True)
            done.set()

        worker = await Master(self.consumer).create_worker(queue.name, work, durable=True)
        await Master(self.publisher).create_task(queue.name, {"job": 7})
        await soon(done.wait())
        await worker.close()
        self.assertEqual(tries, [7, 7])
