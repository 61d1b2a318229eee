/**
 * Keeps the process alive until SIGINT, SIGTERM or `release()`, which all abort the signal. Only the first is caught, so
 * a second ends the process at once.
 */
export function catchSignals(reason: Error = new Error('Stopped.')): { signal: AbortSignal; release(): void } {
  const stopping = new AbortController();
  const alive = setInterval(() => {}, 2 ** 30);
  const release = (): void => {
    clearInterval(alive);
    process.off('SIGINT', release).off('SIGTERM', release);
    stopping.abort(reason);
  };
  process.on('SIGINT', release).on('SIGTERM', release);
  return { signal: stopping.signal, release };
}
