export * from '../resources/descriptors.ts';
