"""What a queue's arguments do."""
import pika

from pika_case import PikaCase, bodies


class DeadLetters(PikaCase):
    def setUp(self):
        super().setUp()
        self.dead = self.queue()

    def mortal_queue(self, **arguments):
        return self.queue(dead_letter_exchange="", dead_letter_routing_key=self.dead, **arguments)

    def assert_dead(self, text, queue, reason):
        _, properties, body = self.get(self.dead)
        [death] = properties.headers["x-death"]
        self.assertEqual((body.decode(), death["queue"], death["reason"], death["count"]), (text, queue, reason, 1))
        self.assertEqual(properties.headers["x-first-death-reason"], reason)
        return death

    def test_rejected(self):
        queue = self.mortal_queue()
        self.send(queue, "bad")
        self.consumer.basic_reject(self.get(queue, auto_ack=False).method.delivery_tag, requeue=False)
        self.assertEqual(self.assert_dead("bad", queue, "rejected")["routing-keys"], [queue])

    def test_queue_ttl(self):
        queue = self.mortal_queue(message_ttl=20)
        self.send(queue, "old")
        self.assert_dead("old", queue, "expired")

    def test_message_ttl(self):
        queue = self.mortal_queue()
        self.send(queue, "old", expiration="20")
        self.send(queue, "young", expiration="600000")
        self.assertEqual(self.assert_dead("old", queue, "expired")["original-expiration"], "20")
        self.assertEqual(self.get(queue).body, b"young")

    def test_max_length(self):
        queue = self.mortal_queue(max_length=2)
        self.send(queue, *"abc")
        self.assert_dead("a", queue, "maxlen")
        self.assertEqual(bodies(self.drain(queue)), ["b", "c"])

    def test_delivery_limit(self):
        queue = self.mortal_queue(queue_type="quorum", delivery_limit=1)
        self.send(queue, "poison")
        for _ in range(2):
            self.consumer.basic_reject(self.get(queue, auto_ack=False).method.delivery_tag)
        self.assert_dead("poison", queue, "delivery_limit")


class Queues(PikaCase):
    def test_a_full_queue_nacks(self):
        queue = self.queue(max_length_bytes=4, overflow="reject-publish")
        self.send(queue, "four")
        with self.assertRaises(pika.exceptions.NackError):
            self.send(queue, "more")
        self.assertEqual(bodies(self.drain(queue)), ["four"])

    def test_priorities(self):
        queue = self.queue(max_priority=5)
        for text, priority in ("low", 1), ("none", None), ("high", 5), ("capped", 9):
            self.send(queue, text, priority=priority)
        self.assertEqual(bodies(self.drain(queue)), ["high", "capped", "low", "none"])

    def test_consumer_priorities(self):
        queue = self.queue()
        self.consumer.basic_qos(prefetch_count=2)
        low, high = self.consume(queue), self.consume(queue, arguments={"x-priority": 5})
        self.send(queue, *"abc")
        self.wait(lambda: len(low + high) == 3)
        self.assertEqual((bodies(high), bodies(low)), (["a", "b"], ["c"]))

    def test_single_active_consumer(self):
        queue = self.queue(single_active_consumer=True)
        first = self.consume(queue, auto_ack=True, consumer_tag="first")
        second = self.consume(queue, self.publisher, auto_ack=True)
        self.send(queue, *"ab")
        self.wait(lambda: len(first) == 2)
        self.consumer.basic_cancel("first")
        self.send(queue, "c")
        self.assertEqual(bodies(self.wait(lambda: second, self.publisher)), ["c"])

    def test_an_unused_queue_expires(self):
        queue = self.queue(expires=100)
        with self.assertRaises(pika.exceptions.UnroutableError):
            self.wait(lambda: self.publisher.basic_publish("", queue, "", mandatory=True))
