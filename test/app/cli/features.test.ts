import { expect, test } from 'vitest';
import { actionsOf } from '../../../app/cli/declare/index.ts';
import { run } from '../../../app/cli/index.ts';

/** A feature with one command, which exits with the status that it is given. */
function greeter() {
  const seen = { loads: 0, calls: [] };
  const action = actionsOf(async () => {
    seen.loads++;
    return {
      async greet(word, name, flags) {
        seen.calls.push([word, name, flags]);
        return flags.status && Number(flags.status);
      },
    };
  });
  const declare = (program) => {
    program.command('greet [name]').option('--status <n>').action(action('greet', 'hello'));
    program.command('nothing').action(() => {});
  };
  return { seen, features: [{ name: 'greeter', commands: { declare } }, { name: 'silent' }] };
}

test("a feature's action gets its leading values, the operands and the flags, and sets the exit status", async () => {
  const { seen, features } = greeter();
  expect(await run(['greet', 'kim', '--status', '2'], 'oigy', features)).toBe(2);
  expect(await run(['greet'], 'oigy', features)).toBe(0);
  expect(seen.calls).toEqual([
    ['hello', 'kim', { status: '2' }],
    ['hello', undefined, {}],
  ]);
});

test("an action's module isn't loaded for another command", async () => {
  const { seen, features } = greeter();
  expect(await run(['nothing'], 'oigy', features)).toBe(0);
  expect(seen.loads).toBe(0);
});
