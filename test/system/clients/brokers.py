"""Three brokers of one federation. A queue's first home is the broker where it is declared."""
import os
import time
import uuid

HOME = os.environ["HOME_URL"]
PUBLISHER = os.environ["PUBLISHER_URL"]
CONSUMER = os.environ["CONSUMER_URL"]
PATIENCE_S = 30


def new_name():
    return f"test-{uuid.uuid4()}"


def wait_for(ask, sleep=time.sleep):
    deadline = time.monotonic() + PATIENCE_S
    while not (answer := ask()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {PATIENCE_S} s of waiting")
        sleep(0.01)
    return answer
