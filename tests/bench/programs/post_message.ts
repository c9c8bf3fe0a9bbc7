// `post_message.ts BATCH_MS pingpong:BYTES...`: a typed array's round trip to a Web Worker, copied
// each way as a send copies it. Prints "CELL MICROSECONDS" for each cell.
import { measureAsync } from "./timing.ts";

if (self.name === "echo") {
  const scope = self as unknown as Worker;
  scope.onmessage = ({ data }) => scope.postMessage(data);
  scope.postMessage("ready");
} else {
  const [batchMs, ...cells] = Deno.args;
  const worker = new Worker(import.meta.url, { type: "module", name: "echo" });
  let deliver: (data: Float64Array) => void;
  worker.onmessage = ({ data }) => deliver(data);
  await new Promise((resolve) => deliver = resolve);
  for (const cell of cells) {
    const data = new Float64Array(Number(cell.split(":")[1]) / 8).fill(1.5);
    const roundTrip = () =>
      new Promise<Float64Array>((resolve) => {
        deliver = resolve;
        worker.postMessage(data);
      });
    const microseconds = await measureAsync(roundTrip, 5 * Number(batchMs), 100 * Number(batchMs));
    if ((await roundTrip())[data.length - 1] !== 1.5) throw new Error(`Wrong result: ${cell}`);
    console.log(`${cell} ${microseconds}`);
  }
  worker.terminate();
}
