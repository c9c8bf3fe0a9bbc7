/** The URL of a JavaScript module with that source. */
export function inlineModule(source: string): string {
  return `data:text/javascript,${encodeURIComponent(source)}`;
}
