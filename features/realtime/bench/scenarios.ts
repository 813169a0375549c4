/** The `qos-*` scenarios of `oigy bench`, as the TOML text that `--show` prints. */

const THIN_LINKS = `[topology]
shape = "line"
brokers = 2
bandwidth = "2mbit"

[settings]
link-capacity = "2mbit"`;

const hard = (bytes: number, periodMs: number, deadlineMs: number, from = 'a'): string =>
  `consume-arguments = { x-qos-class = "hard", x-qos-bytes = ${bytes}, x-qos-period = ${periodMs}, x-qos-deadline = ${deadlineMs}, x-qos-from = ["${from}"] }`;

const flow = (name: string, lines: string, from = 'a', to = 'b'): string => `[[flow]]
name = "${name}"
from = "${from}"
to = "${to}"
persistent = false
copies = 1
${lines}
`;

const flood = (
  from = 'a',
  to = 'b',
): string => `# Ten times what the link carries. Most of it is still queued at the end.
${flow('photos', 'size = "1MB"\nrate = 2.5\nmay-lose = true\nprocess = "flood"', from, to)}`;

const ALERTS = `size = 200\nrate = 50\n${hard(200, 20, 50)}`;

const qosFlood = `title = "An alert every 20 ms shares a 2 Mbit/s link with a flood of photos"
duration = "22s"
warm-up = "2s"

${THIN_LINKS}

${flow('alerts', ALERTS)}
${flood()}
[[variant]]
name = "reserved"

[[variant]]
name = "unreserved"
flow = [{ name = "alerts", consume-arguments = {}, deadline = "50ms", may-lose = true }]

[[variant]]
name = "two-hops"
topology = { brokers = 3 }
flow = [{ name = "alerts", to = "c" }, { name = "photos", to = "c" }]
`;

/** Each takes 7% of the link, as admission counts: 160 bytes go to a message, and 144 of every 1,500 to headers. */
const PERIODS_MS = [20, 25, 40, 50, 80, 100, 125, 160, 200, 250];
const bytesEvery = (periodMs: number): number =>
  Math.round(17.5 * periodMs) - 160 - 144 * Math.ceil((17.5 * periodMs) / 1500);
const termsEvery = (periodMs: number, periods: number): string =>
  hard(bytesEvery(periodMs), periodMs, Math.max(50, Math.floor(periods * periodMs)));
const sensor = (periodMs: number): string =>
  flow(
    `every-${periodMs}ms`,
    `size = ${bytesEvery(periodMs)}\nrate = ${1000 / periodMs}\n${termsEvery(periodMs, 1)}`,
  );

const qosTen = `title = "Ten hard subscriptions reserve 70% of a flooded link"
duration = "22s"
warm-up = "2s"

${THIN_LINKS}

# Each takes 7% of the link, overhead included.
${PERIODS_MS.map(sensor).join('\n')}
${flood()}
[[variant]]
name = "orderly"

# Each link keeps its own part of a deadline, so these have a period and a half.
[[variant]]
name = "two-hops"
topology = { brokers = 3 }
flow = [
${PERIODS_MS.map((ms) => `  { name = "every-${ms}ms", to = "c", ${termsEvery(ms, 1.5)} },`).join('\n')}
  { name = "photos", to = "c" },
]

[[variant]]
name = "one-oversends"
flow = [{ name = "every-50ms", rate = 200, may-lose = true }]

[[variant]]
name = "one-stops-reading"
flow = [{ name = "every-50ms", stop-reading = "3s", may-lose = true }]
`;

const qosCpu = `title = "An alert every 20 ms shares a broker with a client that takes all its CPU"
duration = "12s"
warm-up = "2s"

${flow('alerts', ALERTS, 'a', 'a')}
${flow('hog', 'rate = "max"\nin-flight = 50_000\nconfirm = false\nack = "auto"\nprocess = "hog"', 'a', 'a')}
[[variant]]
name = "reserved"

[[variant]]
name = "unreserved"
flow = [{ name = "alerts", consume-arguments = {}, deadline = "50ms" }]
`;

const qosFailover = `title = "The home of a hard subscription is killed, on flooded 2 Mbit/s links"
duration = "12s"
warm-up = "2s"

${THIN_LINKS.replace('"line"', '"mesh"').replace('brokers = 2', 'brokers = 3')}

[[flow]]
name = "alerts"
from = "b"
home = "a"
to = "c"
size = 200
rate = 50
${hard(200, 20, 50, 'b')}

${flood('b', 'c')}
[[fault]]
at = "5s"
do = "kill"
broker = "a"
`;

export const SCENARIOS = {
  'qos-flood': qosFlood,
  'qos-ten': qosTen,
  'qos-cpu': qosCpu,
  'qos-failover': qosFailover,
};
