export { type Problem, SpaceRefusal as SpaceError } from './model/index.ts';
