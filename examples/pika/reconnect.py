"""Reconnecting: every broker serves every queue, so when one fails the client connects to the next."""
import itertools
import sys
import time

import pika

urls = sys.argv[1:] or [f"amqp://localhost:{port}" for port in (5672, 5673, 5674)]
tick = 1


def on_message(channel, delivery, properties, body):
    print(f"got {body.decode()}")
    channel.basic_ack(delivery.delivery_tag)


for broker in itertools.cycle(map(pika.URLParameters, urls)):
    try:
        connection = pika.BlockingConnection(broker)
        print(f"connected to {broker.host}:{broker.port}")
        channel = connection.channel()
        channel.queue_declare("ticks", durable=True)
        channel.confirm_delivery()
        channel.basic_consume("ticks", on_message)
        while True:
            channel.basic_publish("", "ticks", f"tick {tick}", pika.BasicProperties(delivery_mode=2))
            tick += 1  # The publish waited for its confirm. If it had failed, this tick would be sent again.
            connection.sleep(0.25)
    except pika.exceptions.AMQPConnectionError:
        print(f"no connection to {broker.host}:{broker.port}")
        time.sleep(0.5)
