/** The components that views are built from. */
export * from './form.tsx';
export * from './icon.tsx';
export * from './pieces.tsx';
export * from './stale.tsx';
export * from './stat.tsx';
export * from './table.tsx';
