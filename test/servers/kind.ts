export interface ServerOptions {
  /** Added after the defaults, which they override. */
  args?: readonly string[];
  /** Redis only: more lines for its configuration file, which is where Sentinel takes its settings. */
  config?: string;
}

export interface Site extends ServerOptions {
  /** The server's program. */
  program: string;
  /** An empty directory that is removed with the server. */
  directory: string;
  port: number;
}

export interface Launch {
  args: string[];
  env?: Record<string, string>;
  uid?: number;
  gid?: number;
}

/** What it takes to find or install a program. */
export type Program = Pick<ServerKind, 'title' | 'program' | 'accepts' | 'condaPackage'>;

/** All that differs between one kind of server and the next. */
export interface ServerKind {
  title: string;
  /** Names a running server to use instead of starting one. */
  variable: string;
  program: string;
  /** Tells the program from another of the same name. */
  accepts?(program: string): Promise<boolean>;
  condaPackage: string;
  docker: { image: string; port: number; env: string[]; args: string[] };
  url(port: number): string;
  /** Fills the directory. Runs once, however often the server is restarted. */
  prepare(site: Site): Promise<Launch>;
  /** Rejects until the server is ready. */
  ping(url: string): Promise<void>;
}
