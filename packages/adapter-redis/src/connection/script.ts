import { createHash } from 'node:crypto';

/**
 * ioredis sends an unanswered command again after it reconnects, so a script that writes must be safe to repeat.
 * It must touch only the keys it is given, which are the only ones that get the client's `keyPrefix`.
 */
export class Script {
  readonly source: string;
  readonly writes: boolean;
  #sha: string | undefined;

  constructor(source: string, { writes }: { writes: boolean }) {
    this.source = source;
    this.writes = writes;
  }

  get sha(): string {
    this.#sha ??= createHash('sha1').update(this.source).digest('hex');
    return this.#sha;
  }
}
