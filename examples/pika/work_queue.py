"""A work queue: each job goes to one worker, and stays in the queue until that worker acknowledges it."""
import sys
import time

import pika

urls = sys.argv[1:] or ["amqp://localhost"]
JOBS = 6

with pika.BlockingConnection(pika.URLParameters(urls[0])) as producer:
    jobs = producer.channel()
    jobs.queue_declare("chores", durable=True)
    jobs.confirm_delivery()  # A publish now returns once the job is on disk, on two brokers if there are two.
    for job in range(1, JOBS + 1):
        jobs.basic_publish("", "chores", f"job {job}", pika.BasicProperties(delivery_mode=2))

done = []


def start_worker(connection, number):
    def work(channel, delivery, properties, body):
        time.sleep(0.1)  # This stands for the real work.
        print(f"worker {number} did {body.decode()}")
        channel.basic_ack(delivery.delivery_tag)
        done.append(body)

    channel = connection.channel()
    channel.basic_qos(prefetch_count=1)  # One job at a time, so that the next goes to a worker that is free.
    channel.basic_consume("chores", work)


with pika.BlockingConnection(pika.URLParameters(urls[-1])) as workers:
    start_worker(workers, 1)
    start_worker(workers, 2)
    while len(done) < JOBS:
        workers.process_data_events(time_limit=None)
