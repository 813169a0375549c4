import { seededRandom } from '../../../runtime/index.ts';

export class Dice {
  private readonly random;

  constructor(seed: number) {
    this.random = seededRandom(seed);
  }

  chance(percent: number): boolean {
    return this.random.below(100) < percent;
  }

  /** Undefined if there is nothing to pick from. */
  pick<Value>(values: Iterable<Value>): Value {
    const all = Array.from(values);
    return all[this.random.below(all.length || 1)];
  }

  weighted(weights: Record<string, number>): string {
    return this.pick(Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name)));
  }

  /** Each entry with that chance, and one of its values. */
  some(percent: number, choices: Record<string, readonly unknown[]>): Record<string, unknown> {
    const chosen = Object.entries(choices).filter(() => this.chance(percent));
    return Object.fromEntries(chosen.map(([name, values]) => [name, this.pick(values)]));
  }
}
