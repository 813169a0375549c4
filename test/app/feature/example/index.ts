import { actionsOf, remoteCommand } from '../../../../app/cli/declare/index.ts';
import type { Feature } from '../../../../app/feature/index.ts';

const run = actionsOf(() => import('./run-command.ts'));

/** An example feature: an exchange type that gives each message to its next binding in turn. */
export const roundRobin: Feature = {
  name: 'round-robin',
  load: async () => (await import('./plugin.ts')).plugin,
  commands: {
    declare: (program) =>
      void remoteCommand(program, 'round-robin', 'count routed messages').action(run('show')),
  },
};
