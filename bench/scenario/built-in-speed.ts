/** The built-in scenarios about speed and size, as the TOML text that `oigy bench --show` prints. */

const TRANSIENT = 'persistent = false\nconfirm = false\nack = "auto"';

const replicated = (copies: number): string => `[[variant]]
name = "replicated-${copies}"
topology = { brokers = 3 }
[[variant.flow]]
from = "b"
home = "a"
to = "c"
copies = ${copies}`;

const throughput = `title = "Messages a second, with 5,000 in flight"
duration = "7s"
warm-up = "4s"

[[flow]]
rate = "max"
in-flight = 5000
size = 100

[[variant]]
name = "transient"
[[variant.flow]]
${TRANSIENT}

[[variant]]
name = "fan-out"
[[variant.flow]]
routing = "fanout"
queues = 10
${TRANSIENT}

# Synced before the confirm, and each one acknowledged.
[[variant]]
name = "persistent"

# The clients are on the two brokers that aren't the home. RabbitMQ's quorum queue has three copies in both.
${replicated(2)}

${replicated(3)}

[[variant]]
name = "amqp-1.0"
[[variant.flow]]
protocol = "1.0"

# 500 of these in flight are 32 MB.
[[variant]]
name = "64kb-transient"
[[variant.flow]]
size = "64KiB"
in-flight = 500
${TRANSIENT}

[[variant]]
name = "64kb-persistent"
[[variant.flow]]
size = "64KiB"
in-flight = 500
`;

const latency = `title = "Latency at 1,000 messages a second"
duration = "7s"
warm-up = "3s"

[[flow]]
rate = 1000

[[variant]]
name = "transient"
[[variant.flow]]
${TRANSIENT}

${replicated(2)}
`;

const footprint = `title = "Time to start, and memory when idle, with connections and with a backlog"
duration = "15s"
warm-up = "10s"

[[variant]]
name = "start"
duration = "100ms"
warm-up = 0

[[variant]]
name = "idle"

[[variant]]
name = "connections"
clients = { idle = 1000 }

[[variant]]
name = "backlog"
[[variant.flow]]
backlog = 200_000
size = "1KB"
rate = 0
to = []
rabbitmq-queue = "classic"
`;

const step = (name: string, lines: string): string => `[[variant]]
name = "${name}"
[[variant.flow]]
${lines}
`;

const scale = `title = "Throughput with ten times the backlog, the queues or the bindings"
duration = "7s"
warm-up = "4s"

[[flow]]
rate = "max"
rabbitmq-queue = "classic"

${[
  step('backlog-200k', 'backlog = 200_000\nsize = "1KB"'),
  step('backlog-2m', 'backlog = 2_000_000\nsize = "1KB"'),
  ...[1, 10].map((k) => step(`queues-${k}k`, `queues = ${k}_000\n${TRANSIENT}`)),
  ...[10, 100].map((k) =>
    step(`bindings-${k}k`, `routing = "topic"\nqueues = 10\nbindings = ${k}_000\n${TRANSIENT}`),
  ),
].join('\n')}`;

export const SPEED_SCENARIOS = { throughput, latency, footprint, scale };
