/** Has every reachable broker hold a state for a moment. It ends when the summoner says so, dies or takes too long. */
import type { BrokerId } from '../../topology/index.ts';
import type { Barrier } from './api.ts';
import type { Context } from './parts.ts';
import { type Flow, IGNORE } from './flow/flow.ts';
import type { OpOf } from './flow/ops.ts';

const LONGEST_ATTENDANCE_MS = 10_000;
/** The summoner goes on without those who aren't ready by then, while the others still attend. */
const MUSTER_MS = 5000;

export function summon({ mesh, flows, turns }: Context, body: Buffer): Promise<Barrier> {
  const reachable = (): BrokerId[] => mesh.members().flatMap(({ id }) => (mesh.reachable(id) ? [id] : []));
  const awaited = new Set(reachable());
  const attending = new Set<BrokerId>();
  let isIntact = true;
  return new Promise((resolve) => {
    const finish = (): void => {
      timer.cancel();
      isIntact &&= awaited.size === 0;
      resolve({
        isWhole: () => isIntact && reachable().every((id) => attending.has(id)),
        dismiss: () => opened.forEach((flow) => flow.close()),
      });
    };
    const timer = turns.after(MUSTER_MS, finish);
    const opened = Array.from(awaited, (id) => {
      const heard = (attends: boolean): void => {
        if (attends) attending.add(id);
        isIntact &&= attends;
        if (awaited.delete(id) && awaited.size === 0) finish();
      };
      return flows.open(
        id,
        { type: 'summon', body },
        { onOp: () => heard(true), onClose: () => heard(false) },
      );
    });
  });
}

export function attend(context: Context, flow: Flow, { body }: OpOf<'summon'>): void {
  const attendance = context.rules()?.attend?.(body);
  if (attendance === undefined) return flow.close();
  let isOver = false;
  const leave = (): void => {
    if (isOver) return;
    isOver = true;
    timer.cancel();
    flow.close();
    attendance.leave();
  };
  const timer = context.turns.after(LONGEST_ATTENDANCE_MS, leave);
  flow.handler = { ...IGNORE, onClose: leave };
  attendance.ready.then(() => flow.send({ type: 'welcome' }), leave);
}
