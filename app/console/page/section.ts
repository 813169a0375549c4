import type { JSX } from 'preact';
import type { SessionUser } from '../shapes.ts';
import type { Polled } from './hooks.ts';
import type { Glyph } from './parts/index.ts';
import type { Health, Overview } from './rows.ts';

/** An entry of the console's navigation, with the view that it opens. A feature's view.tsx exports one as `section`. */
export interface Section {
  /** The first segment of its address. */
  readonly key: string;
  readonly title: string;
  readonly icon: Glyph;
  /** Its place in the navigation, the lowest first. The console's own sections have 1 to 4. */
  readonly order: number;
  /** Whether every user sees it. Otherwise only those who may monitor do. */
  readonly forAll?: boolean;
  readonly View: (props: ViewProps) => JSX.Element;
}

export interface ViewProps {
  readonly user: SessionUser;
  readonly health: Polled<Health>;
  readonly overview: Polled<Overview>;
  /** The segments of the address after the section's key. */
  readonly place: readonly string[];
}
