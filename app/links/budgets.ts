/** A site's budgets for its links. Any of its brokers may state them, and they hold whichever is the gateway. */
import { type BrokerId, type Mesh, nameOf } from '../../topology/index.ts';
import type { BudgetRow } from '../http/rows/index.ts';
import type { LinkBudget } from '../settings/index.ts';

const WARNING_SHARE = 0.8;

/** The setting `link-budget` of each broker. */
export type Statements = readonly (readonly [BrokerId, readonly LinkBudget[]])[];

export class Budgets {
  private readonly stated: Map<BrokerId, readonly LinkBudget[]>;

  constructor(
    private readonly mesh: Mesh,
    own: readonly LinkBudget[],
    saved: Statements = [],
  ) {
    this.stated = new Map([...saved, [mesh.self.id, own]]);
  }

  /** Those of the site's brokers. One that was forgotten, or has moved to another site, has no say. */
  statements(): Statements {
    const { mesh } = this;
    return [...this.stated].filter(([id]) => mesh.member(id)?.subnet === mesh.self.subnet);
  }

  /** Takes a broker's own statement, and what it has heard of brokers that this one has never met. */
  merge(from: BrokerId, statements: Statements): void {
    for (const [id, budgets] of statements)
      if (id === from || !this.stated.has(id)) this.stated.set(id, budgets);
  }

  /**
   * Judges the link to a site by the lowest budget that a broker in reach states for it. If none does, those out of
   * reach count, so a budget that only the gateway had holds for its successor.
   */
  judge(site: string, usedBytes: number): BudgetRow | null {
    const { mesh } = this;
    const all = this.statements().flatMap(([id, budgets]) => {
      const budget =
        budgets.find((each) => each.site === site) ?? budgets.find((each) => each.site === undefined);
      return budget === undefined ? [] : { id, bytes: budget.bytes };
    });
    all.sort((a, b) => a.bytes - b.bytes);
    const lowest = all.find(({ id }) => mesh.reachable(id)) ?? all[0];
    if (lowest === undefined) return null;
    const { id, bytes } = lowest;
    const state = usedBytes >= bytes ? 'spent' : usedBytes >= WARNING_SHARE * bytes ? 'near' : 'ok';
    return { bytes, used: usedBytes, state, set_by: nameOf(mesh, id) };
  }
}
