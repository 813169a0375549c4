/** Reads the settings for links between sites: `metered` and `link-budget`. */
import { BadValue, parseBytes, parseSwitch } from '../../runtime/units/index.ts';
import { commaItems, label, numeral, readEntry, refuse } from './values.ts';

const MOST_SITES = 256;
/** Pings alone use up less than this within two days. */
const LEAST_BUDGET_BYTES = 1e6;
const MOST_BUDGET_BYTES = 1e15;

/** The bytes that a link may carry in a month, both ways together. Without a site, it is for every other link. */
export interface LinkBudget {
  readonly site: string | undefined;
  readonly bytes: number;
}

/** True for all links to other sites, or else the sites and the `join` addresses whose links are metered. */
export function meteredLinks(value: unknown): boolean | readonly string[] {
  const given = commaItems(value).map((each) => each.normalize('NFKC').toLowerCase());
  const switches = given.map(parseSwitch).filter((each) => each !== undefined);
  if (switches.length > 0 && given.length > 1)
    throw new BadValue('is both a switch and a list: write true for all links, or else name them');
  if (given.length > MOST_SITES) throw new BadValue(`names more than ${MOST_SITES} links`);
  return switches[0] ?? (given.length > 0 && given);
}

function budgetBytes(value: unknown): number {
  const bytes = Math.round(
    parseBytes(numeral(value)) ?? refuse('is not a size: write the bytes for a month, such as 500MB or 2GB'),
  );
  if (bytes < LEAST_BUDGET_BYTES || bytes > MOST_BUDGET_BYTES)
    throw new BadValue('is not allowed: write a size from 1MB to 1000TB, or leave it out for no budget');
  return bytes;
}

function budgetFor(site: string, size: unknown): LinkBudget {
  return readEntry(site, () => ({ site: label(site).toLowerCase(), bytes: budgetBytes(size) }));
}

function budgetsIn(value: unknown): LinkBudget[] {
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return Object.entries(value).map(([site, size]) => budgetFor(site, size));
  return commaItems(value).map((item) => {
    const at = item.lastIndexOf('=');
    return at < 0
      ? { site: undefined, bytes: budgetBytes(item) }
      : budgetFor(item.slice(0, at), item.slice(at + 1));
  });
}

/** A size, `SITE=SIZE`, a list of those, or a table from sites to sizes. */
export function linkBudgets(value: unknown): LinkBudget[] {
  const budgets = budgetsIn(value);
  if (budgets.length > MOST_SITES) throw new BadValue(`names more than ${MOST_SITES} sites`);
  const twice = budgets.find(({ site }, at) => budgets.findIndex((other) => other.site === site) < at);
  if (twice === undefined) return budgets;
  throw new BadValue(
    twice.site === undefined
      ? 'has two sizes without a site: keep one, or write SITE=SIZE'
      : `names ${JSON.stringify(twice.site)} twice: keep one`,
  );
}
