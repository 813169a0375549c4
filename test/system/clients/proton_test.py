"""Qpid Proton, over AMQP 1.0. pika declares what needs arguments, and stands for the other protocol."""
import os
import uuid

import proton
from proton import Delivery, Message, symbol
from proton.reactor import AtMostOnce, Selector
from proton.utils import BlockingConnection, LinkDetached, SyncRequestResponse

from brokers import CONSUMER, HOME, PATIENCE_S, PUBLISHER, new_name
from pika_case import PikaCase


class Proton(PikaCase):
    def setUp(self):
        super().setUp()
        self.sending, self.receiving = self.connect(PUBLISHER), self.connect(CONSUMER)

    def connect(self, url, **options):
        connection = BlockingConnection(url, timeout=PATIENCE_S, allowed_mechs="PLAIN", **options)
        self.addCleanup(connection.close)
        return connection

    def links(self, queue, **options):
        address = f"/queues/{queue}"
        return self.sending.create_sender(address), self.receiving.create_receiver(address, **options)

    def settle(self, receiver, outcome):
        """A blocking connection writes only while it waits, which attaching a link makes it do."""
        receiver.settle(outcome)
        self.receiving.create_sender(None, name=new_name()).close()

    def test_types_and_properties_arrive_unchanged(self):
        body = {
            symbol("numbers"): [proton.ubyte(1), proton.short(-2), proton.uint(3), proton.ulong(2**63), 4.5],
            "others": [None, True, proton.char("é"), proton.timestamp(1600000000000), uuid.uuid4(), b"\x00\xff"],
            "array": proton.Array(proton.UNDESCRIBED, proton.Data.INT, 1, 2),
            "described": proton.Described(symbol("example:thing"), "value"),
        }
        fields = dict(
            body=body, id=uuid.uuid4(), correlation_id=b"\x01", subject="s", content_type="a/b", group_id="g",
            group_sequence=3, durable=True, priority=7, properties={"size": proton.int32(5), "name": "grüße"},
        )
        sender, receiver = self.links(self.queue())
        sender.send(Message(**fields))
        received = receiver.receive()
        self.assertEqual({name: getattr(received, name) for name in fields}, fields)
        self.assertEqual(list(map(type, received.body["numbers"])), list(map(type, body["numbers"])))

    def test_a_large_message_crosses_small_frames(self):
        queue, body = self.queue(), os.urandom(1_000_000)
        self.sending.create_sender(queue).send(Message(body=body))
        self.assertTrue(self.connect(CONSUMER, max_frame_size=4096).create_receiver(queue).receive().body == body)

    def test_the_outcomes_of_a_delivery(self):
        dead = self.queue()
        queue = self.queue(dead_letter_exchange="", dead_letter_routing_key=dead)
        sender, receiver = self.links(queue)
        sender.send(Message(body=b"tried", inferred=True))
        firsts = []
        for outcome in Delivery.RELEASED, Delivery.MODIFIED, Delivery.REJECTED:
            firsts.append(receiver.receive().first_acquirer)
            self.settle(receiver, outcome)
        self.assertEqual(firsts, [True, False, False])
        self.assertEqual(self.get(dead).body, b"tried")
        sender.send(Message(body="done"))
        self.assertEqual(receiver.receive().body, "done")
        self.settle(receiver, Delivery.ACCEPTED)
        receiver.close()
        self.assertEqual((self.count(queue), self.count(dead)), (0, 0))

    def test_the_outcomes_of_a_send(self):
        full = self.queue(max_length=1, overflow="reject-publish")
        relay = self.sending.create_sender(None)
        addresses = [f"/queues/{full}", f"/queues/{full}", "/exchanges/amq.direct/nobody"]
        outcomes = [relay.send(Message(address=address), error_states=[]).remote_state for address in addresses]
        self.assertEqual(outcomes, [Delivery.ACCEPTED, Delivery.REJECTED, Delivery.RELEASED])

    def test_only_unsettled_messages_come_back_after_a_detach(self):
        for options, left in (None, 1), (AtMostOnce(), 0):
            queue = self.queue()
            sender, receiver = self.links(queue, options=options)
            sender.send(Message(body="held"))
            self.assertEqual(receiver.receive().body, "held")
            receiver.close()
            self.wait(lambda: self.count(queue) == left)

    def test_drain_uses_up_the_credit(self):
        queue = self.queue()
        sender, receiver = self.links(queue, credit=0)
        for number in range(3):
            sender.send(Message(body=number))
        receiver.link.drain(10)
        self.receiving.wait(lambda: not receiver.link.draining() and receiver.fetcher.has_message == 3)
        self.assertEqual(receiver.link.credit, 0)

    def test_a_selector_leaves_the_rest_in_the_queue(self):
        queue = self.queue()
        sender, receiver = self.links(queue, options=Selector("colour = 'red' AND size BETWEEN 2 AND 5"))
        for colour, size in ("red", 1), ("blue", 3), ("red", 4):
            sender.send(Message(body=size, properties={"colour": colour, "size": size}))
        self.assertEqual(receiver.receive().body, 4)
        rest = self.connect(HOME).create_receiver(queue)
        self.assertEqual([rest.receive().body for _ in range(2)], [1, 3])

    def test_a_reply_reaches_a_dynamic_node(self):
        queue = self.queue()
        client, server = SyncRequestResponse(self.sending, queue), self.receiving.create_receiver(queue)
        client.sender.send(Message(body="ping", reply_to=client.reply_to, correlation_id=7))
        request = server.receive()
        reply = Message(address=request.reply_to, correlation_id=request.correlation_id, body="pong")
        self.receiving.create_sender(None).send(reply)
        self.sending.wait(lambda: client.response)
        self.assertEqual((client.response.body, client.response.correlation_id), ("pong", 7))

    def test_a_subscription_to_an_exchange_gets_what_pika_publishes(self):
        exchange = self.exchange("topic")
        receiver = self.receiving.create_receiver(f"/exchanges/{exchange}/roof.%23")
        self.send("cellar.wind", "0", exchange=exchange)
        self.send("roof.wind", "17", exchange=exchange, headers={"unit": "m/s"}, message_id="m", delivery_mode=2)
        message = receiver.receive()
        self.assertEqual((message.body, message.id, message.durable), (b"17", "m", True))
        self.assertEqual((message.properties, message.annotations["x-routing-key"]), ({"unit": "m/s"}, "roof.wind"))

    def test_priorities_and_ttl(self):
        dead = self.queue()
        queue = self.queue(max_priority=9, dead_letter_exchange="", dead_letter_routing_key=dead)
        sender = self.sending.create_sender(queue)
        sender.send(Message(body=b"old", inferred=True, ttl=0.02))
        self.assertEqual(self.get(dead).body, b"old")
        for priority in 1, 8, 5:
            sender.send(Message(body=priority, priority=priority))
        receiver = self.receiving.create_receiver(queue)
        self.assertEqual([receiver.receive().body for _ in range(3)], [8, 5, 1])

    def test_management(self):
        requests = self.sending.create_sender("/management", name="pair", options=AtMostOnce())
        replies = self.sending.create_receiver("/management", name="pair", options=AtMostOnce())

        def ask(verb, path, body=None):
            requests.send(Message(id=path, subject=verb, address=path, reply_to="$me", body=body))
            reply = replies.receive()
            return reply.subject, reply.body

        name = new_name()
        status, queue = ask("PUT", f"/queues/{name}", {"durable": True, "arguments": {"x-max-length": 5}})
        self.assertEqual((status, queue["leader"], queue["arguments"]), ("201", "publisher", {"x-max-length": 5}))
        binding = {"source": "amq.direct", "destination_queue": name, "binding_key": name, "arguments": {}}
        self.assertEqual(ask("POST", "/bindings", binding), ("204", None))
        self.send(name, "routed", exchange="amq.direct")
        self.assertEqual(ask("DELETE", f"/queues/{name}"), ("200", {"message_count": 1}))
        self.assertEqual(ask("GET", f"/queues/{name}")[0], "404")

    def test_a_missing_or_deleted_queue_ends_only_the_link(self):
        with self.assertRaisesRegex(LinkDetached, "amqp:not-found"):
            self.receiving.create_receiver(f"/queues/{new_name()}")
        queue = self.queue()
        receiver = self.receiving.create_receiver(f"/queues/{queue}")
        self.home.queue_delete(queue)
        with self.assertRaisesRegex(LinkDetached, "amqp:resource-deleted"):
            receiver.receive()

    def test_an_idle_connection_gets_heartbeats(self):
        connection = self.connect(CONSUMER, heartbeat=4)
        transport = connection.conn.transport
        before = transport.frames_input
        connection.wait(lambda: transport.frames_input >= before + 2)
        self.assertFalse(transport.closed)

    def test_logins(self):
        for options in {"allowed_mechs": "ANONYMOUS"}, {"sasl_enabled": False}:
            connection = BlockingConnection(HOME.replace("guest:guest@", ""), timeout=PATIENCE_S, **options)
            self.assertIn("ANONYMOUS-RELAY", list(connection.conn.remote_offered_capabilities))
            connection.close()
        with self.assertRaisesRegex(proton.ConnectionException, "unauthorized-access"):
            self.connect(HOME.replace("guest:guest", "guest:wrong"))
