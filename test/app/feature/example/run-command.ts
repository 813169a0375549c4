import type { RemoteFlags } from '../../../../app/cli/declare/index.ts';
import { ask } from '../../../../app/cli/remote/index.ts';

export async function show(flags: RemoteFlags): Promise<void> {
  const { routed } = await ask<{ routed: number }>(flags, 'GET', '/api/round-robin');
  process.stdout.write(`Messages routed: ${routed}\n`);
}
