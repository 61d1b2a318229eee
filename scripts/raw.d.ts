/** `import script from './apply.lua?raw'` gives the file's text. */
declare module '*?raw' {
  const text: string;
  export default text;
}
