import type { Link } from '../link/index.ts';

/** What this broker's user has said that links to other sites cost. */
export class Tariff {
  spent: ReadonlySet<string> = new Set();

  /** `metered` is true of all those links, or lists sites and dialled addresses. */
  constructor(private readonly metered: boolean | readonly string[]) {}

  isMetered(site: string | undefined, address: string | undefined): boolean {
    if (typeof this.metered === 'boolean') return this.metered;
    return this.metered.some((item) => item === address || item.toLowerCase() === site?.toLowerCase());
  }

  apply(link: Link, site: string): void {
    link.setCost({ isMetered: this.isMetered(site, link.dialled), isSpent: this.spent.has(site) });
  }
}
