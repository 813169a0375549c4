import { Requests, type Runtime } from '../../runtime/index.ts';
import {
  type BrokerId,
  knowsSites,
  type Lane,
  type LaneHandler,
  type Mesh,
  Service,
} from '../../topology/index.ts';
import { packed, packedAnswer, unpacked } from './packing.ts';

const FRAME_BYTES = 256 * 1024;
/** Each frame renews the asker's patience, so those for a far link are small. */
const FAR_FRAME_BYTES = 4096;
const LONGEST_ANSWER_BYTES = 128 * 1024 * 1024;
/** How long a broker may be silent before its answer is given up. A lost broker is noticed sooner: its lanes close. */
const PATIENCE_MS = 15_000;

/** Counts the bytes of a question that nobody waits for, and of its answer. */
export interface Cost {
  bytes: number;
}

/**
 * Asks one broker, which may be this one. Resolves with undefined if that broker doesn't answer. A question with a
 * `cost` gives way to other traffic.
 */
export type Ask<Given, Answer> = (broker: BrokerId, given: Given, cost?: Cost) => Promise<Answer | undefined>;

/**
 * The protocol by which the `Operator` asks other brokers. Each question opens a lane of its own and is one frame of
 * JSON. The answer is JSON in several frames, and an empty frame ends it. A broker closes the lane if it doesn't know
 * the topic. The topics' names and their JSON are part of the link format. A question to a far broker of link version 2
 * says `isFar`, and both it and its answer may be compressed.
 */
export class Inquiries {
  private readonly topics = new Map<string, (given: never) => unknown>();
  private readonly requests: Requests<Buffer>;

  constructor(
    private readonly runtime: Runtime,
    private readonly mesh: Mesh,
  ) {
    this.requests = new Requests(runtime.clock);
    mesh.listen(Service.operator, (lane) => this.accept(lane));
  }

  /** Sets how this broker answers questions on a topic, and returns the function that asks them. */
  topic<Given, Answer>(
    topic: string,
    answer: (given: Given) => Answer | Promise<Answer>,
  ): Ask<Given, Answer> {
    this.topics.set(topic, answer);
    return async (broker, given, cost) => {
      const { mesh } = this;
      if (broker === mesh.self.id) return answer(given);
      const isFar = mesh.isFar(broker) && knowsSites(mesh.member(broker));
      const question = isFar
        ? packed(JSON.stringify({ topic, given, isFar }))
        : Buffer.from(JSON.stringify({ topic, given }));
      const json = await this.request(broker, question, cost);
      return json && (unpacked(json, LONGEST_ANSWER_BYTES) as { answer: Answer }).answer;
    };
  }

  private request(broker: BrokerId, question: Buffer, cost: Cost | undefined): Promise<Buffer | undefined> {
    const { requests } = this;
    return new Promise((resolve) => {
      const frames: Buffer[] = [];
      let bytes = 0;
      const id = requests.add(PATIENCE_MS, (answer) => {
        lane.close();
        if (cost !== undefined) cost.bytes += question.length + bytes;
        resolve(answer);
      });
      const lane = this.mesh.open(broker, Service.operator, cost ? 'bulk' : 'live', {
        onFrame(frame) {
          bytes += frame.length;
          frames.push(frame);
          if (bytes > LONGEST_ANSWER_BYTES) requests.reply(id, undefined);
          else if (frame.length === 0) requests.reply(id, Buffer.concat(frames));
          else requests.extend(id, PATIENCE_MS);
        },
        onDrain() {},
        onClose: () => requests.reply(id, undefined),
      });
      lane.send(question);
    });
  }

  private accept(lane: Lane): LaneHandler {
    let unsent: Buffer | undefined;
    let frameBytes = FRAME_BYTES;
    const send = (): void => {
      while (unsent !== undefined) {
        const frame = unsent.subarray(0, frameBytes);
        unsent = frame.length === 0 ? undefined : unsent.subarray(frameBytes);
        if (!lane.send(frame)) return;
      }
    };
    const answer = async (question: Buffer): Promise<void> => {
      const { topic, given, isFar } = unpacked(question, LONGEST_ANSWER_BYTES) as {
        topic: string;
        given: never;
        isFar?: true;
      };
      const answerTo = this.topics.get(topic);
      if (answerTo === undefined) return lane.close();
      const result = await answerTo(given);
      unsent = isFar ? packedAnswer(result) : Buffer.from(JSON.stringify({ answer: result }));
      if (isFar) frameBytes = FAR_FRAME_BYTES;
      send();
    };
    return {
      onFrame: (frame) =>
        void answer(frame).catch((error: unknown) => {
          this.runtime.log.error({ error }, "could not answer an operator's question");
          lane.close();
        }),
      onDrain: send,
      onClose() {},
    };
  }
}
