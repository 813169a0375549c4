import fc from 'fast-check';
import { expect, test } from 'vitest';
import { UnackedList } from '../../../../../broker/protocols/amqp091/channel/unacked.ts';

const step = fc.tuple(fc.constantFrom('deliver', 'deliver', 'one', 'one', 'upTo', 'rollBack'), fc.nat());

function take(unacked, kind, tag) {
  try {
    return (kind === 'one' ? [unacked.takeOne(tag)] : unacked.takeUpTo(tag)).map((entry) => entry.tag);
  } catch (error) {
    return (error as Error).message;
  }
}

test('deliveries are taken by tag as from a plain set, also after a rollback', () => {
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), (steps) => {
    const unacked = new UnackedList();
    const plain = new Set<number>();
    const gone: number[] = [];
    const [wanted, answers]: unknown[][] = [[], []];
    let lastTag = 0;
    const add = (tag) => {
      unacked.add({ tag });
      plain.add(tag);
    };
    const sorted = () => [...plain].sort((a, b) => a - b);
    for (const [kind, number] of steps) {
      // Consumers that don't acknowledge use up tags too.
      if (kind === 'deliver') for (let left = number % 50; left > 0; left--) add((lastTag += 1 + (left % 2)));
      else if (kind === 'rollBack') for (const tag of gone.splice(-(number % 9) - 1).reverse()) add(tag);
      else {
        const tag = 1 + (number % (lastTag + 2));
        const tags = sorted().filter(
          (each) => plain.has(tag) && (kind === 'one' ? each === tag : each <= tag),
        );
        wanted.push(tags.length > 0 ? tags : `PRECONDITION_FAILED - unknown delivery tag ${tag}`);
        answers.push(take(unacked, kind, tag));
        for (const each of tags) plain.delete(each);
        gone.push(...tags);
      }
    }
    expect(answers).toEqual(wanted);
    expect(take(unacked, 'upTo', 0)).toEqual(sorted());
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});
