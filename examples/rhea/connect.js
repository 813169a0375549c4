import rhea from 'rhea';

/** rhea takes its settings one by one, not as a URL. */
export function settingsOf(url) {
  const { hostname, port, username, password } = new URL(url);
  return {
    host: hostname,
    port: Number(port || 5672),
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
