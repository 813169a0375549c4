/** The controls of the console's forms. */
import type { ComponentChildren, JSX } from 'preact';

interface FormProps {
  readonly class?: string;
  /** Gets a function that reads a field by its name. A checkbox that isn't ticked reads as empty. */
  readonly onSubmit: (field: (name: string) => string) => void;
  readonly children: ComponentChildren;
}

export function Form({ class: style = '', onSubmit, children }: FormProps): JSX.Element {
  return (
    <form
      class={`form ${style}`}
      spellcheck={false}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        onSubmit((name) => (data.get(name) as string | null) ?? '');
      }}
    >
      {children}
    </form>
  );
}

export function Field({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

interface ChoiceProps<Value> {
  readonly label: string;
  readonly options: readonly (readonly [value: Value, text: string])[];
  readonly value: Value | undefined;
  readonly onChange: (value: Value) => void;
}

/** A row of toggle buttons, of which one is pressed. */
export function Choice<Value extends string>(props: ChoiceProps<Value>): JSX.Element {
  return (
    <div class="choice" role="group" aria-label={props.label}>
      {props.options.map(([value, text]) => (
        <button
          key={value}
          type="button"
          aria-pressed={value === props.value}
          onClick={() => props.onChange(value)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

/** Parses a field's text as JSON. The error for bad text names the field. */
export function parseField(label: string, text: string): unknown {
  const exact = (_name: string, value: unknown): unknown => {
    if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER)
      throw new RangeError('a browser rounds numbers beyond 2^53, so write this one as a string');
    return value;
  };
  try {
    return JSON.parse(text, exact);
  } catch (error) {
    throw new Error(`${label} must be JSON: ${(error as Error).message}`);
  }
}
