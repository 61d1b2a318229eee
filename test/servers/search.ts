import { existsSync } from 'node:fs';
import { cp, mkdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Launch, ServerKind, Site } from './kind.ts';
import { isRoot, LOOPBACK, run, SECOND_PORT_OFFSET } from './system.ts';

const NOBODY = 65_534;
const HEAP = '-Xms1g -Xmx1g';
const SETTINGS = ['discovery.type=single-node', 'cluster.routing.allocation.disk.threshold_enabled=false'];

export const search: ServerKind = {
  title: 'OpenSearch',
  variable: 'KUCUN_TEST_SEARCH_URL',
  program: 'opensearch',
  condaPackage: 'opensearch',
  docker: {
    image: 'opensearchproject/opensearch:3',
    port: 9200,
    env: [...SETTINGS, 'DISABLE_SECURITY_PLUGIN=true', 'DISABLE_INSTALL_DEMO_CONFIG=true'],
    args: [],
  },
  url: (port: number): string => `http://${LOOPBACK}:${port}`,
  prepare,
  ping,
};

async function prepare({ program, directory, port }: Site): Promise<Launch> {
  const home = resolve(await realpath(program), '../..');
  // conda-forge's package leaves out these empty directories, and keeps Java beside OpenSearch.
  for (const name of ['plugins', 'extensions']) await mkdir(join(home, name), { recursive: true });
  const java = resolve(home, '../../lib/jvm');
  const env = {
    ...(existsSync(join(java, 'bin/java')) && { OPENSEARCH_JAVA_HOME: java }),
    OPENSEARCH_PATH_CONF: await copyConfig(home, directory),
    OPENSEARCH_TMPDIR: directory,
    OPENSEARCH_JAVA_OPTS: process.env.OPENSEARCH_JAVA_OPTS ?? HEAP,
  };
  const address = [`network.host=${LOOPBACK}`, `http.port=${port}`, `transport.port=${port + SECOND_PORT_OFFSET}`];
  const place = [`path.data=${join(directory, 'data')}`, `path.logs=${directory}`];
  const args = [...SETTINGS, ...address, ...place].map((setting) => `-E${setting}`);
  if (!isRoot) return { args, env };
  await run('chown', ['-R', `${NOBODY}:${NOBODY}`, directory]);
  return { args, env, uid: NOBODY, gid: NOBODY };
}

async function copyConfig(home: string, directory: string): Promise<string> {
  const config = join(directory, 'config');
  await cp(join(home, 'config'), config, { recursive: true, dereference: true });
  const options = join(config, 'jvm.options');
  // Java's own logs would go to the installation, which may not be ours to write to.
  await writeFile(options, (await readFile(options, 'utf8')).replace(/(?<=[=:])logs\//g, `${directory}/`));
  return config;
}

async function ping(url: string): Promise<void> {
  const response = await fetch(`${url}/_cluster/health?wait_for_status=yellow&timeout=1s`);
  const body = await response.text();
  if (!response.ok) throw new Error(`OpenSearch is not ready: ${body}`);
}
