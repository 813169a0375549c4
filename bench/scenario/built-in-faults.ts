/** The built-in scenarios about failures, as the TOML text that `oigy bench --show` prints. */

const faultVariant = (name: string, kind: string, flow = ''): string => `[[variant]]
name = "${name}"
fault = [{ at = "2s", do = "${kind}", broker = "a" }]
${flow && `[[variant.flow]]\n${flow}\n`}`;

const KINDS = ['kill', 'freeze', 'cut'];

const failover = `title = "A queue's home fails under traffic"
duration = "5s"

[topology]
brokers = 3

[[flow]]
from = "b"
home = "a"
standby = "b"
to = "c"
rate = 500

${KINDS.map((kind) => faultVariant(kind, kind)).join('\n')}`;

/** Ten busy queues among 20,000 others, and a survivor's queue that only loses its standby. */
const amongMany = (name: string, others: string): string => `[[variant]]
name = "${name}"
duration = "12s"
fault = [{ at = "4s", do = "kill", broker = "a" }]
flow = [
  { name = "messages", queues = 10, rate = 200 },
  { name = "own", from = "b", home = "b", standby = "a", to = "c", rate = 100 },
  { name = "others", from = "b", home = "a", queues = 20_000, ${others} },
]
`;

const failoverAtScale = `title = "The home of a backlog of 100,000, or of up to 20,000 queues, fails"
duration = "7s"

[topology]
brokers = 3

[[flow]]
from = "b"
home = "a"
to = "c"
rate = 500

# The consumer takes no more than is published, so the backlog stays.
${KINDS.map((kind) => faultVariant(`${kind}-backlog`, kind, 'standby = "b"\nbacklog = 100_000\nprefetch = 500')).join('\n')}
# Each queue gets a message every second, so "on time again" is when all of them serve.
${['kill', 'freeze'].map((kind) => faultVariant(`${kind}-queues`, kind, 'queues = 1000\nrate = 1000\ndeadline = "250ms"')).join('\n')}
# The last of the idle queues has its new home when the recovery ends.
${amongMany('kill-20k-idle', 'rate = 0, to = [], may-lose = true')}
# Each queue has a consumer, and they get a message in turn.
${amongMany('kill-20k-consumed', 'rate = 200, to = "c", deadline = "250ms"')}`;

const bothSides = (name: string, home: string, standby: string): string => `[[flow]]
name = "${name}"
from = ["a", "c"]
to = ["a", "c"]
home = "${home}"
standby = "${standby}"
rate = 50
`;

const island = `title = "A broker is cut off with its clients, works alone, and merges again"
duration = "16s"

[topology]
brokers = 3

# Each queue has a publisher and a consumer on both sides, and is named for what a is to it.
${bothSides('home', 'a', 'b')}
${bothSides('standby', 'b', 'a')}
${bothSides('neither', 'b', 'c')}
# What a accepts for this one crosses over when the cut heals.
[[flow]]
name = "across"
from = "a"
to = "c"
rate = 50
deadline = "250ms"

[[fault]]
at = "2s"
do = "cut"
broker = "a"
for = "10s"
`;

const concurrent = `title = "Two of six brokers fail at once, in each mode of recovery"
duration = "7s"

[topology]
brokers = 6

${['a', 'b'].map((home) => `[[flow]]\nname = "on-${home}"\nfrom = "e"\nhome = "${home}"\nto = "f"\ncopies = 3\nrate = 200\n`).join('\n')}
[[fault]]
at = "2s"
do = "kill"
broker = ["a", "b"]

${[1, 2, 3].map((n) => `[[variant]]\nname = "proposers-${n}"\nsettings = { proposers = ${n} }\n`).join('\n')}
[[variant]]
name = "landmark"
settings = { recovery = "landmark" }
broker.a = { landmark = true }
`;

const disaster = `title = "Six brokers on two sites lose brokers and links one after another"
duration = "26s"

# a, b and c are one site, and d, e and f the other. a-d and b-e join them.
[topology]
shape = "subnets"
brokers = 6
subnets = 2
delay = "2ms"

[[flow]]
name = "reports"
from = "f"
home = "a"
to = "c"
rate = 200

[[flow]]
name = "orders"
from = "c"
home = "d"
to = "f"
rate = 50

${[
  'at = "2s"\ndo = "kill"\nbroker = "a"',
  'at = "5s"\ndo = "throttle"\nlink = "b-e"\nbandwidth = "2mbit"',
  'at = "8s"\ndo = "freeze"\nbroker = "d"',
  'at = "11s"\ndo = "flap"\nlink = "e-f"\nevery = "1s"\nfor = "3s"',
  'at = "16s"\ndo = "cut"\nlink = "b-e"\nfor = "3s"',
  'at = "22s"\ndo = "restart"\nbroker = "a"',
]
  .map((fault) => `[[fault]]\n${fault}\n`)
  .join('\n')}`;

const flowsInCircle = (rate: string): string =>
  ['abc', 'bca', 'cab']
    .map(
      ([home, from, to]) =>
        `[[flow]]\nname = "on-${home}"\nfrom = "${from}"\nhome = "${home}"\nto = "${to}"\nrate = ${rate}\n`,
    )
    .join('\n');

const falseAlarms = `title = "Nothing fails, under full load or over slow links, so any recovery is a false one"
duration = "10m"

[topology]
brokers = 3

${flowsInCircle('"max"')}
[[variant]]
name = "load"

[[variant]]
name = "delay"
topology = { delay = "200ms", jitter = "100ms" }
flow = [{ name = "on-a", rate = 167 }, { name = "on-b", rate = 167 }, { name = "on-c", rate = 167 }]
`;

const soak = `title = "Five brokers under random kills, freezes and cuts, with clients that come and go"
duration = "30m"
warm-up = "5s"
drain = "60s"
seed = 1

[topology]
brokers = 5

[[flow]]
name = "work"
from = ["a", "b"]
to = ["c", "d"]
rate = 200

[[flow]]
name = "three-copies"
protocol = "1.0"
from = "c"
to = "e"
copies = 3
size = "1KB"
rate = 100

[[flow]]
name = "fan-out"
routing = "fanout"
queues = 5
from = "e"
to = "a"
rate = 50

# Each second, ten clients connect, use a temporary queue, and leave or hang up.
[clients]
churn = 10

# e is never killed, so its memory and descriptors show a leak that a restart would hide.
[random]
do = ["kill", "freeze", "cut", "cut-one-way"]
broker = ["a", "b", "c", "d"]
every = "8s"
for = "4s"
at-once = 2
`;

export const FAULT_SCENARIOS = {
  failover,
  'failover-at-scale': failoverAtScale,
  island,
  concurrent,
  disaster,
  'false-alarms': falseAlarms,
  soak,
};
