// Draws each comparison on the grid as a panel of bars: our time over C's, on a logarithmic scale.
import { type Comparison, COMPARISONS, formatBytes, gridRatios } from "./comparisons.ts";
import { type Figures, GRID, OPERATIONS, SIZES } from "./sections.ts";

const WIDTH = 900;
const HEADER_HEIGHT = 62;
const PANEL = { width: 450, height: 260, left: 46, right: 12, top: 30, bottom: 34 };
const BAR_WIDTH = 11;
const SIZE_COLORS = ["#9ecae1", "#6baed6", "#3182bd", "#08519c", "#08306b"];
const BARRIER_COLOR = "#8c8c8c";

function text(x: number, y: number, content: string, attributes = ""): string {
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}"${attributes}>${content}</text>`;
}

function rect(x: number, y: number, width: number, height: number, fill: string): string {
  const [left, top, tall] = [x, y, height].map((value) => value.toFixed(1));
  return `<rect x="${left}" y="${top}" width="${width}" height="${tall}" fill="${fill}" />`;
}

/** `low` and `high` are the powers of two at the ends of the axis. */
function panel(figures: Figures, comparison: Comparison, low: number, high: number): string[] {
  const ratios = gridRatios(figures, comparison);
  const plotWidth = PANEL.width - PANEL.left - PANEL.right;
  const plotHeight = PANEL.height - PANEL.top - PANEL.bottom;
  const yOf = (ratio: number) => PANEL.top + plotHeight * (high - Math.log2(ratio)) / (high - low);
  const parts = [text(PANEL.left, 18, comparison.title, ' font-weight="bold"')];
  for (let power = low; power <= high; power++) {
    const y = yOf(2 ** power);
    const label = power < 0 ? `1/${2 ** -power}` : `${2 ** power}`;
    parts.push(rect(PANEL.left, y - 0.5, plotWidth, 1, power === 0 ? "#222" : "#e2e2e2"));
    parts.push(text(PANEL.left - 6, y + 4, label, ' text-anchor="end"'));
  }
  const groups = [["barrier"], ...OPERATIONS.map((op) => SIZES.map((bytes) => `${op}:${bytes}`))];
  const gap = (plotWidth - groups.flat().length * BAR_WIDTH) / (groups.length + 1.5);
  let x = PANEL.left + gap;
  for (const cells of groups) {
    const name = cells[0]!.split(":")[0]!.replace("pingpong", "ping-pong");
    const middle = x + cells.length * BAR_WIDTH / 2;
    parts.push(text(middle, PANEL.top + plotHeight + 16, name, ' text-anchor="middle"'));
    cells.forEach((cell, i) => {
      const [end, base] = [yOf(ratios.get(cell) ?? 1), yOf(1)];
      const color = cell === "barrier" ? BARRIER_COLOR : SIZE_COLORS[i]!;
      parts.push(rect(x, Math.min(end, base), BAR_WIDTH - 1, Math.abs(end - base), color));
      x += BAR_WIDTH;
    });
    // The lone bar is narrower than its label.
    x += cells.length === 1 ? 2 * gap : gap;
  }
  return parts;
}

export function drawChart(figures: Figures): string {
  const shown = COMPARISONS.filter((c) => c.cells === GRID && gridRatios(figures, c).size > 0);
  const powers = shown.flatMap((c) => [...gridRatios(figures, c).values()].map(Math.log2));
  const [low, high] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const height = HEADER_HEIGHT + Math.ceil(shown.length / 2) * PANEL.height;
  const title = "mpi4deno's time over the faster MPI's in C. Bars below 1 are wins.";
  const legend = SIZES.flatMap((bytes, i) => [
    rect(PANEL.left + 80 * i, 38, 11, 11, SIZE_COLORS[i]!),
    text(PANEL.left + 80 * i + 16, 48, formatBytes(bytes)),
  ]);
  const panels = shown.flatMap((comparison, i) => [
    `<g transform="translate(${i % 2 * PANEL.width} ${HEADER_HEIGHT + (i >> 1) * PANEL.height})">`,
    ...panel(figures, comparison, low, high).map((part) => `  ${part}`),
    "</g>",
  ]);
  const body = [
    `<title>${title}</title>`,
    rect(0, 0, WIDTH, height, "#fff"),
    text(PANEL.left, 24, title, ' font-size="15" font-weight="bold"'),
    ...legend,
    ...panels,
  ];
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" ` +
    `font-family="sans-serif" font-size="12" fill="#222">\n  ${body.join("\n  ")}\n</svg>\n`;
}
