// A spreadsheet that expects another separator also starts a cell behind a semicolon, a tab or a line break.
// Apostrophes already there get one more, so that the escape can be undone exactly.
const FORMULA = /(^|[;\t\r\n])(?=['" ]*[=+\-@＝＋－＠])/g;
const ESCAPED = /(^|[;\t\r\n])'(?=['" ]*[=+\-@＝＋－＠])/g;

export function escapeFormula(text: string): string {
  return text.replace(FORMULA, "$1'");
}

/** The text that a cell of a CSV file from `writeTable` stands for. */
export function unescapeFormula(cell: string): string {
  return cell.includes("'") ? cell.replace(ESCAPED, '$1') : cell;
}
