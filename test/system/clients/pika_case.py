import contextlib
import unittest
from collections import namedtuple

import pika

from brokers import CONSUMER, HOME, PUBLISHER, new_name, wait_for

Received = namedtuple("Received", "method properties body")


def bodies(messages):
    return [message.body.decode() for message in messages]


class PikaCase(unittest.TestCase):
    """Has a channel to each broker, the publisher's with confirms."""

    def setUp(self):
        self.home, self.publisher, self.consumer = map(self.channel, (HOME, PUBLISHER, CONSUMER))
        self.publisher.confirm_delivery()

    def channel(self, url):
        connection = pika.BlockingConnection(pika.URLParameters(url))
        self.addCleanup(lambda: connection.is_open and connection.close())
        return connection.channel()

    def queue(self, **arguments):
        """`max_length=1` gives the argument x-max-length."""
        table = {"x-" + name.replace("_", "-"): value for name, value in arguments.items()}
        return self.home.queue_declare(new_name(), durable=True, arguments=table).method.queue

    def exchange(self, kind, **options):
        name = new_name()
        self.home.exchange_declare(name, kind, **options)
        return name

    def send(self, key, *texts, exchange="", **properties):
        for text in texts:
            self.publisher.basic_publish(exchange, key, text, pika.BasicProperties(**properties))

    def count(self, queue):
        return self.home.queue_declare(queue, passive=True).method.message_count

    def get(self, queue, auto_ack=True):
        def ask():
            message = Received(*self.consumer.basic_get(queue, auto_ack))
            return message.method and message

        return wait_for(ask)

    def drain(self, queue):
        return [self.get(queue) for _ in range(self.count(queue))]

    def consume(self, queue, channel=None, **options):
        """Gives a list that grows while `wait` runs."""
        received = []
        (channel or self.consumer).basic_consume(queue, lambda _, *parts: received.append(Received(*parts)), **options)
        return received

    def wait(self, ask, channel=None):
        return wait_for(ask, (channel or self.consumer).connection.sleep)

    @contextlib.contextmanager
    def refused(self, code, text):
        """Gives a channel, which the broker must have closed by the end of the block."""
        channel = self.consumer.connection.channel()
        with self.assertRaises(pika.exceptions.ChannelClosedByBroker) as caught:
            yield channel
            channel.basic_qos()
        self.assertEqual(caught.exception.reply_code, code)
        self.assertIn(text, caught.exception.reply_text)
