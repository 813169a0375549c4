import fc from 'fast-check';
import { expect, test } from 'vitest';
import { overlap } from '../../../app/console/page/map/geometry.ts';
import { layOut } from '../../../app/console/page/map/layout.ts';

const federations = fc
  .array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 100 })), {
    minLength: 1,
    maxLength: 10,
  })
  .map((sizes) =>
    sizes.flatMap((size, site) =>
      Array.from({ length: size }, (_, index) => ({
        id: `${site}-${index}`,
        name: `${'b'.repeat(size % 20)}${index}`,
        subnet: `s${site}`,
        island: 0,
      })),
    ),
  );
const widths = fc.integer({ min: 260, max: 1400 });

const isInside = (box, outer) =>
  Math.abs(box.x - outer.x) + box.width / 2 <= outer.width / 2 + 0.01 &&
  Math.abs(box.y - outer.y) + box.height / 2 <= outer.height / 2 + 0.01;

test('at any width, each broker stands in its own subnet and covers no other', () => {
  const holds = fc.property(federations, widths, (brokers, width) => {
    const { spots, sites, height } = layOut(brokers, width);
    expect(spots.size).toBe(brokers.length);
    for (const site of sites) {
      expect(isInside(site.box, { x: width / 2, y: height / 2, width, height })).toBe(true);
      expect(sites.filter((other) => overlap(site.box, other.box, 0))).toHaveLength(1);
      const own = site.brokers.map(({ id }) => spots.get(id));
      expect(own.filter((spot) => !isInside(spot, site.box))).toEqual([]);
      expect(own.filter((a) => own.some((b) => a !== b && overlap(a, b, 2)))).toEqual([]);
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 150 });
});

test('nothing moves when a broker dies', () => {
  const holds = fc.property(federations, widths, fc.nat(), (brokers, width, pick) => {
    const after = brokers.with(pick % brokers.length, { ...brokers[pick % brokers.length], island: 1 });
    expect([...layOut(after, width).spots]).toEqual([...layOut(brokers, width).spots]);
  });
  fc.assert(holds, { seed: 1, numRuns: 30 });
});
