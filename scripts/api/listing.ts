import ts from 'typescript';
import { fileOf, type Sources } from './sources.ts';

const WIDTH = 110;

/** A declaration as the reference shows it. */
export interface Listing {
  text: string;
  /** Our own types that it names. */
  mentions: ts.Symbol[];
}

/** Hosts get most classes from a factory or a property, so only a constructor with a doc comment is theirs to call. */
function isHidden(member: ts.ClassElement, isExported: boolean): boolean {
  const isBase =
    isExported && ts.getCombinedModifierFlags(member.parent as ts.ClassDeclaration) & ts.ModifierFlags.Abstract;
  if (ts.isConstructorDeclaration(member)) return !isBase && ts.getJSDocCommentsAndTags(member).length === 0;
  if (
    member.name?.getText() === '#private' ||
    ts.getJSDocTags(member).some(({ tagName }) => tagName.text === 'internal')
  )
    return true;
  return (
    (ts.getCombinedModifierFlags(member) & (ts.ModifierFlags.Private | (isBase ? 0 : ts.ModifierFlags.Protected))) !== 0
  );
}

function typeNameOf(node: ts.Node): ts.Node | undefined {
  if (ts.isTypeReferenceNode(node)) return node.typeName;
  if (ts.isTypeQueryNode(node)) return node.exprName;
  return ts.isExpressionWithTypeArguments(node) ? node.expression : undefined;
}

/** The compiler gives each member of an object type a line, however short, and a union one line, however long. */
function laidOut(node: ts.Node, text: string): string {
  const flat = text.replace(/\s*\n\s*/g, ' ').replace(/; }$/, ' }');
  const short = ts.isTypeLiteralNode(node) && flat.length <= WIDTH && !flat.includes('/*') ? flat : text;
  const isInAlias = ts.isUnionTypeNode(node.parent) && ts.isTypeAliasDeclaration(node.parent.parent);
  return isInAlias && node.parent.getWidth() > WIDTH ? `\n    ${short.trim()}` : short;
}

export function listingOf(sources: Sources, symbol: ts.Symbol, exportedAs: string | undefined): Listing {
  const mentions: ts.Symbol[] = [];
  function textOf(node: ts.Node): string {
    if (ts.isClassElement(node) && ts.isClassDeclaration(node.parent) && isHidden(node, exportedAs !== undefined))
      return '';
    const name = typeNameOf(node);
    const mentioned = name && sources.resolve(fileOf(symbol) as ts.SourceFile, name.getText());
    if (mentioned) mentions.push(mentioned);
    const { text } = node.getSourceFile();
    let [result, position] = ['', node.pos];
    node.forEachChild((child) => {
      const isQualified = mentioned && child === name && !ts.isIdentifier(child);
      result +=
        text.slice(position, child.pos) + (isQualified ? child.getFullText().replace(/\w+\./, '') : textOf(child));
      position = child.end;
    });
    return laidOut(node, result + text.slice(position, node.end));
  }
  const text = sources
    .declarationsOf(symbol)
    .map((statement) => textOf(statement).trim())
    .join('\n')
    .replace(/^(export )?(declare )?(?=\w)/gm, exportedAs ? 'export ' : '')
    .replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2));
  const alias = exportedAs && exportedAs !== symbol.name ? `// Exported as ${exportedAs}\n` : '';
  return { text: alias + text.replace(/\{\n\}/g, '{}'), mentions };
}
