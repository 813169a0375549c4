"""Connections, routing, publishing and consuming."""
import datetime
import decimal
import os

import pika

from brokers import HOME, PUBLISHER, new_name
from pika_case import PikaCase, bodies


class Connections(PikaCase):
    def test_a_wrong_password_or_vhost_is_named(self):
        with self.assertRaisesRegex(pika.exceptions.ProbableAuthenticationError, "403"):
            self.channel(HOME.replace("guest:guest", "guest:wrong"))
        with self.assertRaisesRegex(pika.exceptions.ProbableAccessDeniedError, "530"):
            self.channel(HOME + "/missing")

    def test_missed_heartbeats_end_a_connection_and_its_exclusive_queue(self):
        # A blocking connection sends heartbeats only while it is being used.
        silent = self.channel(HOME + "/%2F?heartbeat=2")
        queue = silent.queue_declare("", exclusive=True).method.queue

        def is_gone():
            try:
                self.consumer.connection.channel().queue_declare(queue, passive=True)
            except pika.exceptions.ChannelClosedByBroker as closed:
                return closed.reply_code == 404

        self.wait(is_gone)
        with self.assertRaises(pika.exceptions.AMQPConnectionError):
            silent.basic_qos()

    def test_channel_errors_leave_the_connection_open(self):
        queue = self.queue()
        private = self.home.queue_declare("", exclusive=True).method.queue
        self.send(queue, "kept")
        with self.refused(404, "NOT_FOUND - no exchange") as channel:
            channel.basic_publish(new_name(), "", "")
        with self.refused(406, "inequivalent arg 'durable'") as channel:
            channel.queue_declare(queue, durable=False)
        with self.refused(406, "not empty") as channel:
            channel.queue_delete(queue, if_empty=True)
        with self.refused(406, "unknown delivery tag 7") as channel:
            channel.basic_ack(7)
        with self.refused(406, "user_id") as channel:
            channel.basic_publish("", queue, "", pika.BasicProperties(user_id="other"))
        with self.refused(405, "RESOURCE_LOCKED") as channel:
            channel.basic_get(private)
        with self.refused(403, "ACCESS_REFUSED") as channel:
            channel.queue_declare("amq.mine")
        self.assertEqual(bodies(self.drain(queue)), ["kept"])


class Publishing(PikaCase):
    def test_properties_and_field_types_arrive_unchanged(self):
        headers = {
            "text": "grüße", "bytes": b"\x00\xff", "true": True, "none": None, "small": -7, "large": 2**40,
            "decimal": decimal.Decimal("-3.14"), "time": datetime.datetime(2020, 2, 29, 12),
            "list": [1, "two", [3]], "table": {"inner": {"empty": {}}},
        }
        properties = dict(
            content_type="text/plain", content_encoding="utf-8", headers=headers, delivery_mode=2, priority=3,
            correlation_id="c", reply_to="r", expiration="600000", message_id="m", timestamp=1600000000,
            type="t", user_id="guest", app_id="a",
        )
        queue = self.queue()
        self.send(queue, "", **properties)
        self.assertEqual(self.get(queue)[1:], (pika.BasicProperties(**properties), b""))

    def test_a_large_body_crosses_small_frames(self):
        queue, body = self.queue(), os.urandom(2_000_000)
        self.channel(PUBLISHER + "/%2F?frame_max=8192").basic_publish("", queue, body)
        self.assertTrue(self.get(queue).body == body)

    def test_an_unroutable_message_is_returned_before_its_confirm(self):
        with self.assertRaises(pika.exceptions.UnroutableError) as caught:
            self.publisher.basic_publish("amq.direct", new_name(), "lost", mandatory=True)
        [returned] = caught.exception.messages
        self.assertEqual((returned.method.reply_code, returned.method.reply_text), (312, "NO_ROUTE"))
        self.assertEqual(returned.body, b"lost")

    def test_a_transaction_covers_publishes_and_acks(self):
        source, target = self.queue(), self.queue()
        self.send(source, "input")
        self.consumer.tx_select()
        tag = self.get(source, auto_ack=False).method.delivery_tag
        for text, end in ("undone", self.consumer.tx_rollback), ("done", self.consumer.tx_commit):
            self.consumer.basic_publish("", target, text)
            self.consumer.basic_ack(tag)
            self.assertEqual(self.count(target), 0)
            end()
        self.assertEqual(bodies(self.drain(target)), ["done"])
        self.consumer.close()
        self.assertEqual(self.count(source), 0)

    def test_routing_through_bound_alternate_and_headers_exchanges(self):
        matched, rest, copied = self.queue(), self.queue(), self.queue()
        alternate, inner = self.exchange("fanout"), self.exchange("headers", internal=True)
        outer = self.exchange("topic", arguments={"alternate-exchange": alternate})
        self.consumer.exchange_bind(inner, outer, "a.#")
        self.consumer.queue_bind(matched, inner, arguments={"x-match": "all", "size": 1, "colour": "red"})
        self.consumer.queue_bind(rest, alternate)
        self.consumer.queue_bind(copied, outer, "copy")
        self.send("a.b", "both", exchange=outer, headers={"size": 1, "colour": "red"})
        self.send("a.b", "one", exchange=outer, headers={"size": 1, "BCC": ["copy"]})
        self.consumer.exchange_unbind(inner, outer, "a.#")
        self.send("a.b", "unbound", exchange=outer)
        self.assertEqual([bodies(self.drain(queue)) for queue in (matched, rest)], [["both"], ["unbound"]])
        self.assertEqual(self.get(copied).properties.headers, {"size": 1})


class Consuming(PikaCase):
    def test_prefetch_and_cumulative_acks(self):
        queue = self.queue()
        self.send(queue, *"abcde")
        self.consumer.basic_qos(prefetch_count=2)
        received = self.consume(queue)
        for count in 2, 4:
            self.wait(lambda: len(received) >= count)
            self.assertEqual(self.count(queue), 5 - count)
            self.consumer.basic_ack(count, multiple=True)
        self.wait(lambda: bodies(received) == list("abcde"))

    def test_requeued_messages_keep_their_place(self):
        queue = self.queue()
        self.send(queue, *"abc")
        for requeue in (
            lambda tag: self.consumer.basic_nack(tag, multiple=True),
            lambda tag: self.consumer.basic_recover(requeue=True),
        ):
            taken = [self.get(queue, auto_ack=False) for _ in range(2)]
            self.assertEqual(bodies(taken), ["a", "b"])
            requeue(taken[-1].method.delivery_tag)
            self.wait(lambda: self.count(queue) == 3)
        self.assertEqual([message.method.redelivered for message in self.drain(queue)], [True, True, False])

    def test_cancelling_a_generator_gives_back_what_it_held(self):
        queue = self.queue()
        self.send(queue, *"abc")
        method, _, _ = next(self.consumer.consume(queue))
        self.consumer.basic_ack(method.delivery_tag)
        self.consumer.cancel()
        self.wait(lambda: self.count(queue) == 2)
        self.assertEqual(self.publisher.queue_purge(queue).method.message_count, 2)

    def test_deleting_a_queue_cancels_its_consumer(self):
        queue, cancels = self.queue(), []
        self.consumer.add_on_cancel_callback(cancels.append)
        self.consume(queue, consumer_tag="mine", exclusive=True)
        with self.refused(403, "in exclusive use") as channel:
            self.consume(queue, channel)
        self.publisher.queue_delete(queue)
        self.assertEqual(self.wait(lambda: cancels)[0].method.consumer_tag, "mine")

    def test_direct_reply_to(self):
        queue = self.queue()
        replies = self.consume("amq.rabbitmq.reply-to", self.publisher, auto_ack=True)
        self.send(queue, "ping", reply_to="amq.rabbitmq.reply-to")
        self.consumer.basic_publish("", self.get(queue).properties.reply_to, "pong")
        self.assertEqual(bodies(self.wait(lambda: replies, self.publisher)), ["pong"])
