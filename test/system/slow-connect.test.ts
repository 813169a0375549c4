/** A name with A and AAAA records, on a link where a connection takes a second. Needs root, iproute2 and nftables. */
import { expect, test } from 'vitest';
import { Machine, newSwitch } from './site.ts';

/** Drops each connection's first SYN, which TCP sends again after a second. */
const SLOW_CONNECTS = `nft -f - <<END
table inet slow {
  set seen { type inet_service; flags dynamic; }
  chain input {
    type filter hook input priority 0;
    iifname eth0 tcp flags syn tcp sport != @seen add @seen { tcp sport } drop
  }
}
END`;

test('links, bridges, commands and the doctor connect where every address is slow or dead', async () => {
  const hub = newSwitch();
  const far = new Machine('far').plug(hub, 'eth0', '10.77.0.1/24', 'fd77::1/64');
  const near = new Machine('near').plug(hub, 'eth0', '10.77.0.2/24', 'fd77::2/64');
  far.sh(SLOW_CONNECTS);
  // In whichever order they are tried, the one that works isn't the last, to which Node gives all the time it needs.
  near.setHosts({ 'far.site': ['10.77.0.1', '10.77.0.98', '10.77.0.99', 'fd77::99'] });
  const login = { user: 'admin', password: 'secret-1' };
  await far.start({ ...login, mdns: false, amqp: '0.0.0.0', http: '0.0.0.0' });
  const { output } = await near.start({ mdns: false, listen: '127.0.0.1', join: 'far.site' });
  await expect.poll(() => output.stdout).toContain('a broker became reachable');

  const run = async (line) => {
    const ended = await near.oigy(line.split(' '), { OIGY_USER: login.user, OIGY_PASSWORD: login.password })
      .ended;
    expect(ended).toMatchObject({ status: 0 });
    return ended.stdout;
  };
  for (const queue of ['in', 'out']) await run(`queues declare ${queue}`);
  const [doctor] = await Promise.all([
    run('doctor far.site'),
    run('publish in hello --http far.site'),
    run('spaces write jobs [1] --http far.site'),
    run('bridges add up --from-queue in --to amqp://admin:secret-1@far.site --to-queue out'),
  ]);
  expect(doctor).toContain('has the key');
  expect(await run('consume out --count 1')).toContain('hello');
});
