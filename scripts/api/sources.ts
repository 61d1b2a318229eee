import { join } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../workspaces.ts';

/** A name as an entry exports it. */
export interface Export {
  name: string;
  symbol: ts.Symbol;
}

const ANY_MEANING = ts.SymbolFlags.Type | ts.SymbolFlags.Value | ts.SymbolFlags.Namespace | ts.SymbolFlags.Alias;

function namesOf(statement: ts.Statement): string[] {
  const declarations = ts.isVariableStatement(statement) ? statement.declarationList.declarations : [statement];
  return declarations.flatMap((node) => ts.getNameOfDeclaration(node as ts.DeclarationStatement)?.getText() ?? []);
}

export function fileOf(symbol: ts.Symbol): ts.SourceFile | undefined {
  return symbol.declarations?.[0]?.getSourceFile();
}

/** The packages' sources, as the TypeScript compiler sees them. */
export class Sources {
  readonly checker: ts.TypeChecker;
  readonly #program: ts.Program;
  readonly #emitted: Map<ts.SourceFile, ts.SourceFile> = new Map();

  constructor(overrides: ts.CompilerOptions = {}) {
    const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.build.json'), ts.sys.readFile);
    const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
    const declarationsOnly = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true };
    this.#program = ts.createProgram(fileNames, { ...options, ...declarationsOnly, ...overrides });
    this.checker = this.#program.getTypeChecker();
  }

  /** The members of an exported namespace come as `namespace.member`. */
  exportsOf(path: string): Export[] {
    const module = this.checker.getSymbolAtLocation(this.#program.getSourceFile(path) as ts.SourceFile) as ts.Symbol;
    return this.checker.getExportsOfModule(module).flatMap((alias) => {
      const symbol = this.#target(alias);
      if (!(symbol.flags & ts.SymbolFlags.ValueModule)) return [{ name: alias.name, symbol }];
      const members = this.exportsOf(fileOf(symbol)?.fileName as string);
      return members.map((member) => ({ ...member, name: `${alias.name}.${member.name}` }));
    });
  }

  /** What the compiler writes for it in a `.d.ts` file. */
  declarationsOf(symbol: ts.Symbol): ts.Statement[] {
    const file = fileOf(symbol) as ts.SourceFile;
    const keep = (name: string, text: string): void =>
      void this.#emitted.set(file, ts.createSourceFile(name, text, ts.ScriptTarget.Latest, true));
    if (!this.#emitted.has(file)) this.#program.emit(file, keep);
    return this.#emitted.get(file)?.statements.filter((statement) => namesOf(statement).includes(symbol.name)) ?? [];
  }

  /** What `Name` or `namespace.Name` means in a file, if it is declared in our packages. */
  resolve(file: ts.SourceFile, qualifiedName: string): ts.Symbol | undefined {
    const [first = '', member] = qualifiedName.split('.');
    const found = this.checker.resolveName(first, file, ANY_MEANING, true);
    const outer = found && this.#target(found);
    const symbol = outer && member ? this.checker.tryGetMemberInModuleExports(member, outer) : outer;
    const target = symbol && this.#target(symbol);
    return target && fileOf(target)?.isDeclarationFile === false ? target : undefined;
  }

  #target(symbol: ts.Symbol): ts.Symbol {
    const exported = this.checker.getExportSymbolOfSymbol(symbol);
    return exported.flags & ts.SymbolFlags.Alias ? this.checker.getAliasedSymbol(exported) : exported;
  }
}
