// The checker imports nothing from outside this folder. All that it knows is the plain data below.

export type Mode = 'mysql' | 'cache' | 'redis';
export type Basket = Readonly<Record<string, number>>;

export interface Amounts {
  onHand: number;
  reserved: number;
  incoming: number;
}

export interface Row extends Amounts {
  readonly location: string;
  readonly sku: string;
}

export interface Level extends Row {
  version: number;
}

/** As its caller means it. Ids are unique across locations, and a whole step has its reservation's. */
export interface Command {
  readonly kind:
    | 'receive'
    | 'adjust'
    | 'deduct'
    | 'reserve'
    | 'amend'
    | 'extend'
    | 'commit'
    | 'release'
    | 'refund'
    | `transfer-${'prepare' | 'ship' | 'cancel' | 'receive' | 'close'}`;
  readonly id: string;
  readonly location: string;
  readonly basket?: Basket;
  readonly reservation?: string;
  /** The caller does not name the location. */
  readonly anywhere?: boolean;
  readonly force?: boolean;
  readonly late?: boolean;
  readonly ttlMs?: number | null;
  readonly from?: string;
  readonly to?: string;
  readonly receipt?: string;
}

export interface Send {
  readonly command: Command;
  readonly process: string;
  readonly viaRedis: boolean;
  readonly sentAt: number;
  /** `ok`, `replayed`, a refusal's reason, an error's code, or `CRASHED`. */
  told?: string;
  toldAt?: number;
}

export interface PlatformOrder {
  readonly id: string;
  readonly location: string;
  readonly basket: Basket;
  readonly end: 'completed' | 'cancelled' | undefined;
}

export interface Entry {
  readonly kind: string;
  readonly id: string;
  readonly location: string;
  readonly receipt: string | undefined;
  readonly decidedAt: number;
  readonly committedAt: number;
  readonly changes: readonly { readonly delta: Amounts; readonly after: Level }[];
}

/** One database. */
export interface Book {
  readonly name: string;
  readonly mode: Mode;
  readonly locations: readonly string[];
  readonly lostWrites: boolean;
  readonly wasTakenBack: boolean;
  readonly openings: readonly { readonly location: string; readonly at: number }[];
  readonly journal: readonly Entry[];
  readonly levels: readonly Level[];
}

export interface Snapshot {
  readonly date: string;
  /** Its cut, in the order of the books. */
  readonly positions: readonly number[];
  readonly rows: readonly Row[];
}

export interface Conduct {
  readonly process: string;
  /** `finished`: a script past its last line, which has then `exited` once nothing keeps it alive. */
  readonly state: 'running' | 'closing' | 'closed' | 'crashed' | 'finished' | 'exited';
  /** At some moment nothing kept it alive, though a call was unanswered or a worker started. */
  readonly couldEndEarly: boolean;
  readonly timersLeft: number;
  readonly requestsSinceClose: number;
  readonly closedClient: boolean;
  readonly reportedLost: readonly string[];
}

export interface Alarm {
  readonly copy: string;
  readonly detail: string;
}

export interface Evidence {
  readonly now: number;
  readonly platform: string;
  readonly replayWindowMs: number;
  readonly books: readonly Book[];
  readonly commands: readonly Command[];
  readonly sends: readonly Send[];
  readonly orders: PlatformOrder[];
  /** Made while selling went on. */
  readonly reads: (Level & { readonly process: string; readonly askedAt: number })[];
  readonly alarms: Alarm[];
  /** With each journal's length when it was first asked for. */
  readonly snapshotRequests: { readonly date: string; readonly at?: number; readonly positions: number[] }[];
  /** Made once all had come to rest. */
  readonly views: readonly { readonly process: string; readonly levels: readonly Level[] }[];
  readonly shelves: readonly { readonly location: string; readonly sku: string; readonly stock?: number }[];
  readonly snapshots: readonly Snapshot[];
  readonly finalAlarms: readonly Alarm[];
  readonly conduct: readonly Conduct[];
  /** Uses of the console, signals and exit, and failures that nothing handled. */
  readonly intrusions: readonly string[];
  /** Every caller had its answers in the end. */
  readonly hasEnded: boolean;
  /** Every process that still ran has been told to close. */
  readonly hasClosed: boolean;
}

export interface Violation {
  readonly promise:
    | 'No oversell'
    | 'Nothing lost'
    | 'Once'
    | 'Explained'
    | 'Copies converge'
    | 'A good guest'
    | 'The run';
  readonly detail: string;
}

export type Report = (promise: Violation['promise'], detail: string) => void;

/** The same for a command and for its entry. */
export function nameOf({ kind, id, receipt }: { kind: string; id: string; receipt?: string }): string {
  return receipt ? `${kind} ${id} ${receipt}` : `${kind} ${id}`;
}

export function show({ onHand, reserved, incoming }: Amounts): string {
  return `${onHand} on hand, ${reserved} reserved, ${incoming} incoming`;
}

/** `acknowledge: 'redis'` gives up the first two promises if Redis loses writes. */
export function mayLose({ mode, lostWrites }: Book): boolean {
  return mode === 'redis' && lostWrites;
}
