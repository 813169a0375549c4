/** The line of JSON in a backup that says what the backup holds. A restore trusts no path in it unchecked. */
import * as v from 'valibot';

/** Whether a path is relative, and stays within the directory that it starts from. */
export function isBelow(path: string): boolean {
  return path.split('/').every((part) => !['', '.', '..'].includes(part));
}

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
/** A name in the data directory or in its store, and so none that leads out of them. */
const dataPath = v.pipe(v.string(), v.regex(/^(store\/)?(?!\.\.?$)[^/]+$/));
/** A small file whose contents are in the manifest itself. */
const inlineFile = v.object({ path: v.pipe(v.string(), v.check(isBelow)), base64: v.string() });

const manifestSchema = v.object({
  /** The version of oigy that made the backup, and the time by that machine's clock. */
  made_by: v.string(),
  made_at: v.string(),
  files: v.array(v.object({ path: dataPath, bytes: count })),
  /** The data directory's owner. `name` is missing if that machine's list of users didn't have one. */
  owner: v.optional(v.object({ uid: count, gid: count, name: v.optional(v.string()) })),
  /** The settings file, whether it was beside the data directory, and the TLS files by their paths from it. */
  settings: v.optional(v.object({ file: inlineFile, beside_data: v.boolean(), tls: v.array(inlineFile) })),
});

export type Manifest = v.InferOutput<typeof manifestSchema>;
export type RecordedOwner = NonNullable<Manifest['owner']>;
export type CarriedSettings = NonNullable<Manifest['settings']>;

/** Returns undefined unless the manifest is well-formed, and its files add up to `contentBytes`. */
export function parseManifest(json: string, contentBytes: number): Manifest | undefined {
  const { success, output } = v.safeParse(v.pipe(v.string(), v.parseJson(), manifestSchema), json);
  return success && output.files.reduce((sum, { bytes }) => sum + bytes, 0) === contentBytes
    ? output
    : undefined;
}
