// Loader hooks that turn the sources into a later release: each part has one more migration, and each script another SHA.
export async function load(url, context, next) {
  const loaded = await next(url, context);
  const patched = (pattern, replacement) => {
    const source = String(loaded.source);
    if (!pattern.test(source)) throw new Error(`${url} no longer has ${pattern}`);
    return { ...loaded, source: source.replace(pattern, () => replacement) };
  };
  if (url.endsWith('.lua?raw')) return patched(/;$/, ' + "\\n-- the next release";');
  if (!url.endsWith('/database/schema.ts')) return loaded;
  return patched(/#migrations ?= ?migrations/, '#migrations=[...migrations,globalThis.nextMigration[part]??[]]');
}
