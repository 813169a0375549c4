/** The TOML files that people type. */
import { givenInLines, tomlLines } from '../../../app/settings/file/index.ts';
import { settingsFromOptions } from '../../../app/settings/index.ts';
import { settingsFrom } from '../../../app/settings/settings.ts';
import { BUILT_IN } from '../../bench/scenario/read.ts';
import { readScenario } from '../../../bench/scenario/read.ts';
import { SetupError } from '../../../runtime/index.ts';
import { mutateBytes, pick, textMutator } from '../mutate.ts';
import { attempt, type Round } from '../target.ts';

const configuration = textMutator([
  'name = "a"\ndata = \'~/d\'\namqp = "0.0.0.0:5672"\nhttp = 15672',
  'listen = ["[::1]:7400", 7401]\njoin = "b, c:1"\nadvertise = []\nmdns = false',
  'min-free-disk = 1.5GB\nmax-memory = "40%" # c\nhand-over-time = "8s"',
  'link-capacity = 2 Mbit\nmessage-budget = 5_000\n[peer-capacity]\nb = "1 Mbit"',
  'recovery = "landmark"\nproposers = 2\nlandmark = True\nzone = "N"\nsubnet = "s"',
  `key = "${'ab'.repeat(32)}"\nuser = "u"\npassword = "p"\nlog-level = "warn"`,
  'amqps = 5671\ntls-cert = "c"\ntls-key = "k"\npeer-capacity = { b = "9kbit" }',
]);

export const settings: Round = (random, tally) => {
  const text = configuration(random);
  const bytes =
    random.below(16) === 0
      ? mutateBytes(Buffer.from(`\ufeff${text}`, pick(random, ['utf8', 'utf16le'] as const)), random)
      : Buffer.from(text);
  tally(attempt(() => settingsFrom(givenInLines('oigy.toml', tomlLines(bytes))), SetupError));
};

const scenario = textMutator(
  Array.from(BUILT_IN.values(), (text) => text.replace(/^(#.*|title.*)?\n/gm, '')),
);
const checkSetting = (name: string, value: unknown) => void settingsFromOptions({ [name]: value });

export const scenarios: Round = (random, tally) =>
  tally(attempt(() => readScenario('s.toml', scenario(random), { checkSetting }), SetupError));
