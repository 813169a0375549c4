"""Request and reply: a request names the queue for its answer, and an id that the answer repeats."""
import sys
import threading
import uuid

import pika

urls = sys.argv[1:] or ["amqp://localhost"]


def answer(channel, delivery, request, body):
    reply = pika.BasicProperties(correlation_id=request.correlation_id)
    channel.basic_publish("", request.reply_to, body.upper(), reply)
    channel.basic_ack(delivery.delivery_tag)


server = pika.BlockingConnection(pika.URLParameters(urls[-1]))
serving = server.channel()
serving.queue_declare("shout", durable=True)
serving.basic_consume("shout", answer)
thread = threading.Thread(target=serving.start_consuming, daemon=True)
thread.start()

client = pika.BlockingConnection(pika.URLParameters(urls[0]))
calling = client.channel()
reply_to = calling.queue_declare("", exclusive=True).method.queue


def shout(text):
    request = pika.BasicProperties(reply_to=reply_to, correlation_id=str(uuid.uuid4()))
    calling.basic_publish("", "shout", text, request)
    for _, reply, body in calling.consume(reply_to, auto_ack=True):
        if reply.correlation_id == request.correlation_id:
            return body.decode()


for text in ["hello", "goodbye"]:
    print(f"{text} -> {shout(text)}")

client.close()
server.add_callback_threadsafe(serving.stop_consuming)
thread.join()
server.close()
