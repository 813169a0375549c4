import { admits } from './admits.ts';
import { Dice } from './dice.ts';
import { Moves } from './moves.ts';
import { CHANNELS, type Step } from './stage.ts';
import type { Theme } from './themes.ts';
import type { View } from './view.ts';
import type { Call } from './wire.ts';

/** Gives steps one at a time, each after the view has learnt from the one before. */
export type Script = (view: View) => Iterable<Step>;

export function randomScript(theme: Theme, seed: number, length: number): Script {
  return function* (view) {
    const dice = new Dice(seed);
    const opening = theme.opening(dice);
    // Fewer channels meet more often.
    const channels = CHANNELS.filter((name) => name[1] === '1' || dice.chance(40));
    let bodies = 0;
    for (let count = 0; count < length; ) {
      const channel = dice.pick(channels);
      const moves = new Moves(dice, theme, view, view.channel(channel), () => `m${++bodies}`);
      const move = opening.shift() ?? dice.weighted(theme.weights);
      const calls: Call[] = [(typeof move === 'string' ? moves[move]() : move) ?? []].flat();
      if (calls.length === 0 || !admits(view, { channel, calls })) continue;
      count++;
      yield { channel, calls };
    }
  };
}

/** Leaves out the steps that no longer have one right answer, now that others are missing. */
export function fixedScript(steps: readonly Step[]): Script {
  return function* (view) {
    for (const step of steps) if (admits(view, step)) yield step;
  };
}
