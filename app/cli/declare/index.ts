/**
 * What commands are declared with, the built-in ones and those of features. Every run of the program declares all
 * commands, so this folder and the files that use it stay light, and load a command's code through `actionsOf`.
 */
export { actionsOf, examples, listCommand, parentCommand, remoteCommand } from './command.ts';
export { type FeatureCommands, HELP_GROUPS } from './feature.ts';
export * from './flags.ts';
