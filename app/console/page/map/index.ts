/** The map of the federation: its layout, its lines, and the cards around it. */
export { BrokerCard } from './broker-card.tsx';
export { DemoControls } from './demo-controls.tsx';
export { BrokerMap, Legend } from './map.tsx';
export { SiteLinks } from './site-links.tsx';
export { brokerNamed, type Layer } from './strokes.ts';
export { Verdict } from './verdict.tsx';
