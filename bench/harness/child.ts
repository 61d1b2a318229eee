// The far side of OtherProcess.
import type { Reply, Request } from './processes.ts';

const objects: Map<number, object> = new Map();

async function serve(request: Request): Promise<unknown> {
  if ('module' in request) {
    const { default: Class } = await import(request.module);
    objects.set(request.id, new Class(...request.args));
    return undefined;
  }
  const object = objects.get(request.object) ?? {};
  return Reflect.apply(Reflect.get(object, request.method), object, request.args);
}

process.on('message', (request: Request) => {
  const reply = (outcome: Omit<Reply, 'id'>): unknown => process.send?.({ id: request.id, ...outcome });
  serve(request).then(
    (value: unknown) => reply({ value }),
    (error: unknown) => reply({ error }),
  );
});
process.on('disconnect', () => process.exit());
// Ctrl-C reaches the whole process group, and the parent still needs this process to clean up.
process.on('SIGINT', () => {}).on('SIGTERM', () => {});
