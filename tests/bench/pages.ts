// Puts generated text into the pages of docs/.
import { repoPath, runDeno, succeeded } from "../support/subprocess.ts";

/** Replaces what lies between a pair of marker comments, which are added if the page lacks them. */
export function withBlock(page: string, name: string, content: string): string {
  const [open, close] = [`<!-- generated: ${name} -->`, `<!-- end of generated: ${name} -->`];
  const block = `${open}\n\n${content}\n\n${close}`;
  const [start, end] = [page.indexOf(open), page.indexOf(close)];
  if (start < 0 || end < start) return `${page.trimEnd()}\n\n${block}\n`;
  return page.slice(0, start) + block + page.slice(end + close.length);
}

export async function formatted(text: string, extension: string): Promise<string> {
  return succeeded(await runDeno(["fmt", `--ext=${extension}`, "-"], { stdin: text })).stdout;
}

/** A page of the checkout as it would be with these blocks, by name. */
export function pageWith(path: string, blocks: Record<string, string>): Promise<string> {
  let page = Deno.readTextFileSync(repoPath(path));
  for (const [name, content] of Object.entries(blocks)) page = withBlock(page, name, content);
  return formatted(page, "md");
}

export function write(path: string, content: string): void {
  Deno.writeTextFileSync(repoPath(path), content);
  console.error(`Wrote ${path}`);
}

export async function publishBlocks(path: string, blocks: Record<string, string>): Promise<void> {
  write(path, await pageWith(path, blocks));
}
