import { Board } from './board.ts';
import type { Context } from './options.ts';
import { Plans } from './plans.ts';
import { Publisher } from './publisher.ts';
import { QueueRoute } from './queue-route.ts';

export interface Parts {
  readonly context: Context;
  readonly board: Board;
  readonly plans: Plans;
  readonly publisher: Publisher;
  /** Undefined if rows are written directly. */
  readonly route: QueueRoute | undefined;
}

export function partsOf(context: Context): Parts {
  return {
    context,
    board: new Board(context),
    plans: new Plans(context),
    publisher: new Publisher(context),
    route: context.queue && new QueueRoute(context, context.queue),
  };
}
