/** The console's own views. Features add theirs from their folders. */
import type { Section } from '../section.ts';
import { Exchanges } from './exchanges.tsx';
import { Federation } from './federation.tsx';
import { Queues } from './queues.tsx';
import { Recoveries } from './recoveries.tsx';

export const OWN_SECTIONS: readonly Section[] = [
  { key: 'map', title: 'Map', icon: 'map', order: 1, View: Federation },
  { key: 'recoveries', title: 'Recoveries', icon: 'recoveries', order: 2, View: Recoveries },
  { key: 'queues', title: 'Queues', icon: 'queues', order: 3, View: Queues, forAll: true },
  { key: 'exchanges', title: 'Exchanges', icon: 'exchanges', order: 4, View: Exchanges, forAll: true },
];
