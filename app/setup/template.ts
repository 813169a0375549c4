/** The configuration file that `init` and `join` write. */
import { pathFrom, type TomlValue, tomlLine as line } from '../settings/file/index.ts';
import { type Amount, formatAddress, type Settings } from '../settings/index.ts';

/** A setting's line, or an example in a comment if it isn't set. */
function optional(name: keyof Settings, value: TomlValue | undefined, example: TomlValue): string {
  const isUnset = value === undefined || value === '' || (Array.isArray(value) && value.length === 0);
  return isUnset ? `# ${line(name, example)}` : line(name, value);
}

function amountText(amount: Amount): string {
  return 'percent' in amount ? `${amount.percent}%` : `${amount.bytes / 1e6}MB`;
}

export function configurationText(file: string, settings: Settings): string {
  const { amqps, https } = settings;
  return `# The settings of an oigy broker. Flags and OIGY_ variables override them. Restart the broker after a change.
# docs/reference/settings.md lists them all.

# What this broker is called in logs and listings.
${line('name', settings.name)}
# Its messages, its identity and the federation key. A relative path starts from this file.
${line('data', pathFrom(file, settings.data))}

# Where AMQP clients connect, with TLS. 0.0.0.0 is every network of this machine, and "off" closes the port.
${line('amqps', amqps === undefined ? 'off' : formatAddress(amqps))}
# The console and the HTTP API, with TLS.
${line('https', https === undefined ? 'off' : formatAddress(https))}
# The broker makes its own certificate, for this machine's names and addresses. Clients trust what "oigy ca" prints.
# These are further names for it, such as an alias in DNS or a proxy's.
${optional('tls-names', settings['tls-names'], ['broker.example'])}
# Or else a certificate of your own, and its private key.
${optional('tls-cert', settings['tls-cert'], 'cert.pem')}
${optional('tls-key', settings['tls-key'], 'key.pem')}

# The same two ports without encryption. Beyond 127.0.0.1, the network can read passwords and messages.
${line('amqp', formatAddress(settings.amqp))}
${line('http', formatAddress(settings.http))}

# Where other brokers connect. Links are always encrypted.
# Add "wss://0.0.0.0:443" for sites whose firewall or proxy lets only the web through.
${line('listen', settings.listen.map(formatAddress))}
# Where they should dial this broker, if that is another address, such as a forwarded port.
${optional('advertise', settings.advertise.map(formatAddress), ['gateway.example:7400'])}
# Brokers to dial. One that answers is enough, and the others are remembered from then on.
${optional('join', settings.join.map(formatAddress), ['192.0.2.7:7400'])}
# Whether to look for the federation's brokers on the local network too.
${line('mdns', settings.mdns)}

# The site that this broker belongs to.
${line('subnet', settings.subnet)}
# Whether it travels between sites, as on a boat, and is expected to be away.
${optional('mobile', settings.mobile || undefined, true)}
# Links that cost money carry traffic only while no free one does: true for all to other sites, or sites and addresses.
${optional('metered', settings.metered || undefined, true)}
# The bytes that each link to another site may carry in a month, or "SITE=500MB" for one. Then messages wait.
${optional(
  'link-budget',
  settings['link-budget'].map(
    ({ site, bytes }) => `${site === undefined ? '' : `${site}=`}${amountText({ bytes })}`,
  ),
  ['500MB'],
)}
# Brokers of one zone may fail together, so a queue's copies go to different zones.
${optional('zone', settings.zone, 'north-cabinet')}
# How a failed broker is recovered: "proposer" or "landmark". The same on every broker.
${line('recovery', settings.recovery)}
# In proposer mode, how many brokers watch each one.
${line('proposers', settings.proposers)}

# What each of this broker's links can carry. Hard subscriptions can cross only links of known capacity.
${optional('link-capacity', settings['link-capacity'] === undefined ? undefined : `${settings['link-capacity'] / 125}kbit`, '2mbit')}
# The links to these brokers carry more or less than that.
${optional(
  'peer-capacity',
  settings['peer-capacity'].map(({ name, bytesPerSecond }) => `${name}=${bytesPerSecond / 125}kbit`),
  ['ship=64kbit'],
)}

# Publishers are blocked with less free disk than this, or with more memory in use.
${line('min-free-disk', amountText(settings['min-free-disk']))}
${line('max-memory', amountText(settings['max-memory']))}
# "debug", "info", "warn", "error" or "silent".
${line('log-level', settings['log-level'])}

# The login of commands such as "oigy status". If the federation has no administrator, this becomes the first.
# Editing it changes no password: "oigy users" does that.
${optional('user', settings.user, 'admin')}
${optional('password', settings.password, 'what oigy init printed')}
`;
}
