/** The Preact hooks with which views poll the API, run actions and measure themselves. */
import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Staleness } from '../../http/rows/index.ts';
import { type ApiError, call } from './api.ts';

export interface Polled<Data> {
  /** The latest answer. It is kept while the broker is silent, and dropped if the broker refuses the request. */
  readonly data?: Data;
  readonly error?: ApiError;
  /** When that answer came, by this browser's clock. */
  readonly at?: number;
  readonly staleness?: Staleness;
}

/** Polls a route. The pause counts from each answer, so a slow broker is asked less. A hidden tab doesn't poll. */
export function usePoll<Data>(
  address: string | undefined,
  everyMs = 2000,
  patienceMs?: number,
): Polled<Data> {
  const [state, setState] = useState<Polled<Data>>({});
  useEffect(() => {
    if (address === undefined) return undefined;
    let timer: number | undefined;
    let isOver = false;
    const ask = async (): Promise<void> => {
      try {
        const staleness = new Staleness();
        const data = await call<Data>('GET', address, { patienceMs, staleness });
        if (!isOver) setState({ data, at: Date.now(), staleness });
      } catch (thrown) {
        const error = thrown as ApiError;
        const isRefusal = error.status >= 400 && error.status < 500;
        if (!isOver) setState((old) => (isRefusal ? { error } : { ...old, error }));
      }
      if (!isOver) timer = setTimeout(askIfSeen, everyMs);
    };
    const askIfSeen = (): void => {
      if (document.hidden) timer = setTimeout(askIfSeen, 500);
      else void ask();
    };
    void ask();
    return () => {
      isOver = true;
      clearTimeout(timer);
    };
  }, [address, everyMs, patienceMs]);
  return state;
}

export interface Action<Result> {
  readonly isBusy: boolean;
  readonly result?: Result;
  readonly error?: Error;
  readonly run: (work: () => Promise<Result>) => void;
}

/** Runs the request behind a button, one at a time, and keeps its result or error. */
export function useAction<Result>(): Action<Result> {
  const [state, setState] = useState<Omit<Action<Result>, 'run'>>({ isBusy: false });
  const isRunning = useRef(false);
  const run = async (work: () => Promise<Result>): Promise<void> => {
    if (isRunning.current) return;
    isRunning.current = true;
    setState(({ result }) => ({ isBusy: true, result }));
    try {
      setState({ isBusy: false, result: await work() });
    } catch (error) {
      setState({ isBusy: false, error: error as Error });
    }
    isRunning.current = false;
  };
  return { ...state, run: (work) => void run(work) };
}

const KEPT_SAMPLES = 60;

/** Collects the recent values of a figure: one sample each time that `at` changes. */
export function useHistory(value: number | undefined, at: number | undefined): readonly number[] {
  const [samples, setSamples] = useState<readonly number[]>([]);
  useEffect(() => {
    if (value !== undefined) setSamples((old) => [...old, value].slice(-KEPT_SAMPLES));
  }, [value, at]);
  return samples;
}

export function useWidth<Target extends HTMLElement>(): [RefObject<Target | null>, number] {
  const target = useRef<Target>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = target.current;
    if (element === null) return undefined;
    const observer = new ResizeObserver(() => setWidth(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return [target, width];
}

/** Debounces a value, so that a search is sent only when the typing pauses. */
export function useSettled<Value>(value: Value, delayMs = 200): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}
