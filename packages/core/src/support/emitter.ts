import { EventEmitter } from 'eventemitter3';
import { messageOf } from './errors.ts';

/** `console`, pino and winston all fit. Each message is whole without its details. */
export interface Logger {
  info(message: string, details?: object): void;
  warn(message: string, details?: object): void;
  error(message: string, details?: object): void;
}

/** A failure that no caller is waiting for. */
export interface Fault {
  /** What was going on, such as `expiring holds`. */
  during: string;
  error: unknown;
}

export type Listener<Payload> = (payload: Payload) => unknown;

/** Typed events whose listeners can neither break the work that raised them nor silence each other. */
export class Emitter<Events extends { error: Fault; alert?: unknown }> {
  readonly #events: EventEmitter = new EventEmitter();
  protected readonly logger: Logger | undefined;

  constructor(logger?: Logger) {
    this.logger = logger;
  }

  on<Name extends keyof Events & string>(name: Name, listener: Listener<Events[Name]>): this {
    this.#events.on(name, listener);
    return this;
  }

  off<Name extends keyof Events & string>(name: Name, listener: Listener<Events[Name]>): this {
    this.#events.off(name, listener);
    return this;
  }

  protected listens(name: keyof Events & string): boolean {
    return this.#events.listenerCount(name) > 0;
  }

  protected emit<Name extends keyof Events & string>(name: Name, payload: Events[Name]): void {
    const failed = (error: unknown): void => {
      if (name === 'error') this.log('error', `a listener of error failed: ${messageOf(error)}`, { error });
      else this.report(`a listener of ${name}`, error);
    };
    for (const listener of this.#events.listeners(name) as Listener<Events[Name]>[]) {
      try {
        const result = listener(payload);
        if (result instanceof Promise) result.catch(failed);
      } catch (error) {
        failed(error);
      }
    }
  }

  /** Tells the host's logger and `error` listeners. */
  protected report(during: string, error: unknown): void {
    this.log('error', `${during} failed: ${messageOf(error)}`, { error });
    this.emit('error', { during, error });
  }

  /** Tells the host's logger and `alert` listeners. With neither it is a process warning, so that none goes unheard. */
  protected alert(alert: Events['alert'] & { kind: string; message: string }): void {
    this.log('error', alert.message, { kind: alert.kind });
    this.warnIfUnheard(alert.message, 'alert');
    this.emit('alert', alert);
  }

  protected warnIfUnheard(message: string, ...names: (keyof Events & string)[]): void {
    if (!this.logger && !names.some((name) => this.listens(name))) process.emitWarning(message, 'KucunAlert');
  }

  protected log(level: keyof Logger, message: string, details?: object): void {
    try {
      this.logger?.[level](`kucun: ${message}`, details);
    } catch {
      // A broken logger leaves nobody to tell, and must not fail work that stands.
    }
  }
}
