"""The worker's tasks. As a program, it calls them and prints their results."""
import json
import os
import sys

from celery import Celery

app = Celery("celery_app", broker=os.environ["BROKER_URL"], backend="rpc://")
app.conf.update(broker_transport_options={"confirm_publish": True}, task_acks_late=True, worker_prefetch_multiplier=1)


@app.task(name="add")
def add(left, right):
    return left + right


@app.task(name="second_try", bind=True)
def second_try(self):
    if self.request.retries == 0:
        raise self.retry(countdown=0.1)
    return self.request.retries


def declare():
    with app.connection() as connection:
        app.amqp.queues["celery"](connection).declare()


def call():
    # These outnumber the worker's prefetch, which it raises for each. Unless that reaches its live
    # consumer, the tasks behind them wait for an hour.
    for _ in range(3):
        add.apply_async((0, 0), countdown=3600)
    results = [add.apply_async((2, 3), countdown=0.5), add.delay(20, 22), second_try.delay()]
    print(json.dumps([result.get(timeout=60) for result in results]))


def stream():
    """One task after another, on one connection, until it is killed."""
    for number in range(1, 2000):
        print(add.apply_async((number, 0), countdown=0.05).get(timeout=60))


if __name__ == "__main__":
    {"declare": declare, "call": call, "stream": stream}[sys.argv[1]]()
