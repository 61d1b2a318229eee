import type { Fault } from '../support/emitter.ts';

export interface ReplicationAlert {
  /**
   * - `lag`: the sink is too far behind, for whatever cause.
   * - `parked`: rows were rejected.
   * - `lost`: the queue lost messages, and a rewind has been ordered.
   * - `copy`: the source's log could not be trusted or followed, and a fresh copy has been ordered.
   */
  kind: 'lag' | 'parked' | 'lost' | 'copy';
  replicator: string;
  sink: string;
  message: string;
}

export interface ReplicatorEvents {
  alert: ReplicationAlert;
  /** The lag is back under its limit. */
  recovered: { sink: string };
  /** This process now reads the source for a sink, or no longer does. */
  active: { sink: string };
  standby: { sink: string };
  /** A sink has acknowledged writes from this process. */
  written: { sink: string; rows: number };
  error: Fault;
}

/** How the parts that serve one sink reach the host. */
export interface Herald {
  alert(kind: ReplicationAlert['kind'], message: string): void;
  tell(event: 'recovered' | 'active' | 'standby'): void;
  written(rows: number): void;
  fault(during: string, error: unknown): void;
}
