"""Publish and subscribe: each subscriber binds a private queue to a topic exchange."""
import sys

import pika

urls = sys.argv[1:] or ["amqp://localhost"]
publisher = pika.BlockingConnection(pika.URLParameters(urls[0]))
subscribers = pika.BlockingConnection(pika.URLParameters(urls[-1]))
received = []


def subscribe(pattern):
    def on_message(channel, delivery, properties, body):
        print(f"{pattern} got {delivery.routing_key} {body.decode()}")
        received.append(body)

    channel = subscribers.channel()
    queue = channel.queue_declare("", exclusive=True).method.queue
    channel.queue_bind(queue, "amq.topic", pattern)
    channel.basic_consume(queue, on_message, auto_ack=True)


subscribe("*.temperature")
subscribe("cellar.#")

with publisher, publisher.channel() as readings:
    readings.basic_publish("amq.topic", "attic.humidity", "40")
    readings.basic_publish("amq.topic", "attic.temperature", "28")
    readings.basic_publish("amq.topic", "cellar.temperature", "11")

with subscribers:
    while len(received) < 3:
        subscribers.process_data_events(time_limit=None)
