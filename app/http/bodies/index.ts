/** Checks the bodies of requests and the entries of definitions files. It is loaded on first use, and valibot with it. */
export * from './declarations.ts';
export { fieldsIn, textField } from './fields.ts';
export * from './requests.ts';
