// Workers share jobs through a tuple space, and each finds a printer by what its description says.
import { openSpace } from 'oigy/spaces';

const urls = process.argv.length > 2 ? process.argv.slice(2) : ['http://localhost:15672'];
/** Each client starts at a different broker, and tries the others if that one fails. */
const open = (name, party) => openSpace(name, { url: urls.map((_, at) => urls[(party + at) % urls.length]) });
const [STRING, INTEGER] = [{ $type: 'string' }, { $type: 'integer' }];

// Printers describe themselves in XML. The tuple has a TTL, so a printer that stops renewing it disappears.
const printer = (paper, colour) => `<printer><paper>${paper}</paper><colour>${colour}</colour></printer>`;
await open('services', 0).writeAll(
  [
    ['service', 'office', printer('A4', 'no')],
    ['service', 'studio', printer('A4', 'yes')],
    ['service', 'plotter', printer('A0', 'yes')],
  ],
  { ttlMs: 60_000 },
);

const finished = new AbortController();

async function work(worker) {
  const [jobs, services] = [open('print-jobs', worker), open('services', worker)];
  const forever = { waitMs: Infinity, signal: finished.signal };
  while (!finished.signal.aborted) {
    // The take and the write happen together or not at all: if this worker dies, another gets the job.
    await jobs.transaction(async (job) => {
      const [, number, , needs] = await job.take(['job', INTEGER, STRING, STRING], forever);
      const [, name] = await services.read(['service', STRING, { $xpath: `/printer[${needs}]` }], forever);
      await job.write(['done', number, worker, name]);
    });
  }
}

const workers = [1, 2].map((worker) =>
  work(worker).catch((error) => {
    if (!finished.signal.aborted) throw error;
  }),
);

const documents = [
  ['the shelter list', "colour = 'no'"],
  ['the flood map', "paper = 'A0'"],
  ['the first aid leaflet', "paper = 'A4' and colour = 'yes'"],
  ['the water rota', "paper = 'A4' and colour = 'no'"],
];
const jobs = open('print-jobs', 0);
await jobs.writeAll(documents.map(([title, needs], number) => ['job', number, title, needs]));
for (const [number, [title]] of documents.entries()) {
  const [, , worker, name] = await jobs.take(['done', number, INTEGER, STRING], { waitMs: Infinity });
  console.log(`worker ${worker} sent ${title} to the ${name}`);
}
finished.abort();
await Promise.all(workers);
