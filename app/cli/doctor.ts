import type { Command } from 'commander';
import { type Finish, type RemoteFlags, remoteCommand, remoteOf, settingsOf } from './command.ts';
import { show, table } from './output.ts';

const STYLES = { ok: 'green', note: 'yellow', problem: 'red' } as const;

export function registerDoctor(program: Command, finish: Finish): void {
  remoteCommand(
    program,
    'doctor [peer...]',
    "say why a peer, given by name or address, can't be reached from this machine",
    'oigy doctor',
    'oigy doctor pump-3 192.0.2.7:7400',
  )
    .option('--data <dir>', "the broker's data directory, for its key (default: as for oigy start)")
    .action(async (peers: string[], flags: RemoteFlags) => {
      const { doctor } = await import('../doctor/index.ts');
      const findings = await doctor(await settingsOf(flags), await remoteOf(flags), peers);
      show(flags, findings, () =>
        table(
          findings,
          {
            result: ({ level }) => ({ text: level, style: STYLES[level] }),
            about: ({ subject }) => subject,
            finding: ({ text }) => text,
          },
          '',
        ),
      );
      finish(findings.some(({ level }) => level === 'problem') ? 1 : 0);
    });
}
