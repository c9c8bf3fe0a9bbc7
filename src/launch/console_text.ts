// The text that Deno's console prints for its arguments.

import { format as nodeFormat } from "node:util";

/** As `console.log` does, except that the styles of `%c` are dropped. */
export function format(values: readonly unknown[], colors: boolean): string {
  const inspect = (value: unknown) => Deno.inspect(value, { colors });
  const show = (value: unknown) => typeof value === "string" ? value : inspect(value);
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const filled = first.replace(/%([sdifjoOc%])/g, (specifier, letter: string) => {
    if (letter === "%") return "%";
    if (rest.length === 0) return specifier;
    const value = rest.shift();
    if (letter === "s") return String(value);
    return letter === "o" || letter === "O" ? inspect(value) : nodeFormat(specifier, value);
  });
  return [filled, ...rest.map(show)].join(" ");
}

/** As `console.table` does. */
export function formatTable(data: object, properties?: readonly string[]): string {
  const cell = (value: unknown) => Deno.inspect(value, { depth: 1, breakLength: Infinity });
  const isMap = data instanceof Map, isIterated = isMap || data instanceof Set;
  const items = isMap ? [...data].map(([Key, Values]) => ({ Key, Values })) : data;
  const entries = Object.entries(items instanceof Set ? [...items] : items);
  const index = entries.map(([key]) => key);
  const emptyColumn = () => index.map(() => "");
  const columns = new Map(properties?.map((name) => [name, emptyColumn()]));
  const values = emptyColumn();
  entries.forEach(([, item], row) => {
    if (Object(item) !== item) return void (values[row] = cell(item));
    for (const [name, value] of Object.entries(item)) {
      if (!properties && !columns.has(name)) columns.set(name, emptyColumn());
      columns.get(name)?.splice(row, 1, cell(value));
    }
  });
  const all = [[isIterated ? "(iter idx)" : "(idx)", ...index]];
  for (const [name, cells] of columns) all.push([name, ...cells]);
  if (!properties && values.some(Boolean)) all.push(["Values", ...values]);
  return draw(all.map(align));
}

/** Pads a heading and its cells to one width. A column of numbers is set to the right. */
function align(column: string[]): string[] {
  const width = column.reduce((widest, text) => Math.max(widest, text.length), 0);
  const isNumeric = column.slice(1).every((text) => !isNaN(Number(text)));
  return column.map((text, row) =>
    row > 0 && isNumeric ? text.padStart(width) : text.padEnd(width)
  );
}

function draw(columns: string[][]): string {
  const rules = columns.map(([heading]) => "─".repeat(heading!.length + 2));
  const [heading, ...rows] = columns[0]!.map((_, row) =>
    `│ ${columns.map((column) => column[row]).join(" │ ")} │`
  );
  const rule = (left: string, middle: string, right: string) => left + rules.join(middle) + right;
  return [rule("┌", "┬", "┐"), heading, rule("├", "┼", "┤"), ...rows, rule("└", "┴", "┘")]
    .join("\n");
}
