import { isIP } from 'node:net';
import rhea from 'rhea';

/** Turns an AMQP URL into rhea's connection options, since rhea takes no URL. */
export function settingsOf(url) {
  const { protocol, hostname, port, username, password } = new URL(url);
  const host = hostname.replace(/^\[|\]$/g, '');
  const isSecure = protocol === 'amqps:';
  return {
    host,
    port: Number(port || (isSecure ? 5671 : 5672)),
    // rhea would send an IP address as the TLS server name, where only host names are allowed.
    ...(isSecure && { transport: 'tls', servername: isIP(host) ? '' : host }),
    username: decodeURIComponent(username || 'guest'),
    password: decodeURIComponent(password || 'guest'),
  };
}

export function connect(url) {
  const connection = rhea.connect({ ...settingsOf(url), reconnect: false });
  return connection.on('disconnected', ({ error }) => {
    throw error ?? new Error('the broker closed the socket');
  });
}
