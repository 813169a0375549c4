import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryDirectory } from '../support/directory.ts';
import { oigy } from '../support/program.ts';

const SCENARIO = `duration = "1s"\ndrain = "60s"
  [topology]\nbrokers = 3
  [[flow]]\nname = "old"\nfrom = "b"\nhome = "a"\nto = "c"\nrate = 100
  [[flow]]\nname = "new"\nprotocol = "1.0"\nfrom = "c"\nhome = "b"\nto = "b"\nrate = 100
  [[fault]]\nat = "500ms"\ndo = "freeze"\nbroker = "a"\nfor = "200ms"`;

test('--against rabbitmq runs both protocols and a fault on three nodes of each', {
  timeout: 600_000,
}, async () => {
  const file = join(temporaryDirectory(), 'mine.toml');
  writeFileSync(file, SCENARIO);
  const { status, stdout, stderr } = await oigy(['bench', file, '--against', 'rabbitmq', '--json']).ended;
  expect({ status, stderr }).toMatchObject({ status: 0 });
  const flow = { confirmed: expect.toSatisfy((count) => count > 0), lost: 0, corrupt: 0 };
  const flows = [flow, flow];
  expect(JSON.parse(stdout).runs).toMatchObject(
    ['oigy', 'RabbitMQ'].map((target) => ({ target, flows, faults: [{ title: 'freeze a' }] })),
  );
});
