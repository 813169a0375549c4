/** What an `amqp://` or `amqps://` URL says, for the bridges' and the benchmarks' own clients. */
export interface Login {
  readonly isSecure: boolean;
  readonly host: string;
  readonly port: number;
  readonly username: string;
  readonly password: string;
  readonly vhost: string;
}

/** Fills in RabbitMQ's defaults: the usual port, `guest` and the vhost `/`. Throws if the text is no URL. */
export function loginOf(url: string): Login {
  const { protocol, hostname, port, username, password, pathname } = new URL(url);
  const isSecure = protocol === 'amqps:';
  return {
    isSecure,
    host: hostname.replace(/^\[|\]$/g, ''),
    port: Number(port) || (isSecure ? 5671 : 5672),
    username: decodeURIComponent(username) || 'guest',
    password: username === '' ? 'guest' : decodeURIComponent(password),
    vhost: decodeURIComponent(pathname.slice(1)) || '/',
  };
}
