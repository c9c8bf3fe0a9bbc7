// `post_message.ts BATCH_MS pingpong:BYTES...`: a typed array's round trip to a Web Worker, copied
// each way or in a transfer list, whichever is faster. Prints "CELL MICROSECONDS" for each cell.
import { measureAsync } from "./timing.ts";

if (self.name === "echo") {
  const scope = self as unknown as Worker;
  let transfers = false;
  scope.onmessage = ({ data }) => {
    if (typeof data === "boolean") transfers = data;
    else scope.postMessage(data, transfers ? [data.buffer] : []);
  };
  scope.postMessage("ready");
} else {
  const [batchMs, ...cells] = Deno.args;
  const worker = new Worker(import.meta.url, { type: "module", name: "echo" });
  let deliver: (data: Float64Array) => void;
  worker.onmessage = ({ data }) => deliver(data);
  await new Promise((resolve) => deliver = resolve);
  const time = async (cell: string, transfers: boolean) => {
    let data: Float64Array = new Float64Array(Number(cell.split(":")[1]) / 8).fill(1.5);
    worker.postMessage(transfers);
    const roundTrip = () =>
      new Promise<void>((resolve) => {
        deliver = (echoed) => {
          data = echoed;
          resolve();
        };
        worker.postMessage(data, transfers ? [data.buffer as ArrayBuffer] : []);
      });
    const microseconds = await measureAsync(roundTrip, 5 * Number(batchMs), 50 * Number(batchMs));
    if (data.at(-1) !== 1.5) throw new Error(`Wrong result: ${cell}`);
    return microseconds;
  };
  for (const cell of cells) {
    console.log(`${cell} ${Math.min(await time(cell, false), await time(cell, true))}`);
  }
  worker.terminate();
}
