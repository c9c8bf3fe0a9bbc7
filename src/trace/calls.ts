// Records a rank's calls by wrapping the library's public methods. Only a traced rank loads this
// module, so the others pay nothing.
import type { Call, Collectives } from "../calls/call.ts";
import { BY_COUNTS, COLLECTIVES, type Operation } from "../calls/operations.ts";
import { selectionObserver } from "../calls/select.ts";
import { Communicator } from "../comm/communicator.ts";
import { NeighbourGraph } from "../comm/graph.ts";
import { CartesianGrid } from "../comm/grid.ts";
import { GridHalo } from "../comm/halo.ts";
import { lastBytes, Objects } from "../comm/objects.ts";
import type { RootOptions, SendrecvOptions } from "../comm/options.ts";
import { Persistent } from "../comm/persistent.ts";
import { MpiWindow } from "../comm/windows/window.ts";
import { totalOf } from "../core/counts.ts";
import { MpiError } from "../core/errors.ts";
import { holdsOptions } from "../core/options.ts";
import { ParallelFile } from "../io/parallel_file.ts";
import { selectionOf } from "../memory/region.ts";
import { Endings } from "../runtime/endings.ts";
import { MpiRequest, onRequestEnd } from "../runtime/request.ts";
import { type CallDetails, TraceLog } from "./log.ts";

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** How to read a method's details from its arguments, and from its result. */
interface Reader {
  before?(args: unknown[]): CallDetails;
  after?(result: unknown): CallDetails;
  /** For a request, `after` is given its result, when it ends. */
  atEnd?: boolean;
  /** Its component is whichever takes the call. */
  collective?: boolean;
}

/** Arguments have not been checked yet, so a reader may be given anything. */
const optionsIn = (value: unknown): SendrecvOptions & RootOptions => Object(value);
const asNumber = (value: unknown) => typeof value === "number" ? value : undefined;

function bufferBytes(data: unknown): number | undefined {
  if (["number", "bigint", "boolean"].includes(typeof data)) return 8;
  if (Array.isArray(data) || holdsOptions(data)) {
    const isFlat = (part: unknown) => !Array.isArray(part) && !holdsOptions(part);
    return totalOf(Object.values(data).filter(isFlat).map((part) => bufferBytes(part) ?? 0));
  }
  return selectionOf(data)?.footprint.bytes ?? asNumber(Object(data).byteLength);
}

/** The readers for the verbs that buffers and objects share. `bytesOf` sizes what they carry. */
function verbs(backend: string, bytesOf: (data: unknown) => number | undefined) {
  const send: Reader = {
    before: ([data, dest, options]) => ({
      component: backend,
      peer: asNumber(dest),
      tag: asNumber(optionsIn(options).tag) ?? 0,
      bytes: bytesOf(data),
    }),
  };
  const receive = (optionsAt: number): Reader => ({
    before(args) {
      const { source, tag } = optionsIn(args[optionsAt]);
      return { component: backend, peer: asNumber(source), tag: asNumber(tag) };
    },
    atEnd: true,
    after(result) {
      if (result === undefined) return {};
      const { source, tag, data, byteLength } = Object(result);
      return { peer: source, tag, bytes: byteLength ?? bytesOf(data) };
    },
  });
  const collective: Reader = { collective: true, before: ([data]) => ({ bytes: bytesOf(data) }) };
  const rooted = (optionsAt: number): Reader => ({
    collective: true,
    before: (args) => ({
      peer: asNumber(optionsIn(args[optionsAt]).root) ?? 0,
      bytes: bytesOf(args[0]),
    }),
  });
  /** Only the root has data to give, so what counts is what each rank gets. */
  const fromRoot = (optionsAt: number): Reader => ({
    ...rooted(optionsAt),
    atEnd: true,
    after: (result) => ({ bytes: bytesOf(result) }),
  });
  return { send, receive, collective, rooted, fromRoot };
}

/** For `alltoallw`, whose bytes are those of all the parts sent. */
function partsReader(component: string): Reader {
  const total = (parts: unknown[]) =>
    parts.reduce((sum: number, part) => sum + (bufferBytes(part) ?? 0), 0);
  return {
    before: ([sends]) => ({ component, bytes: Array.isArray(sends) ? total(sends) : undefined }),
  };
}

function graphReaders(component: string): Record<string, Reader> {
  const one: Reader = { before: ([data]) => ({ component, bytes: bufferBytes(data) }) };
  const readers = {
    allgather: one,
    alltoall: one,
    alltoallv: one,
    alltoallw: partsReader(component),
  };
  return Object.fromEntries(
    Object.entries(readers).flatMap(([name, reader]) => [[name, reader], [`i${name}`, reader]]),
  );
}

function communicatorReaders(backend: string): Record<string, Reader> {
  const { send, receive, collective, rooted, fromRoot } = verbs(backend, bufferBytes);
  const readerOf = (operation: Operation): Reader => {
    if (!operation.carriesData) return { collective: true, before: () => ({ bytes: 0 }) };
    const hasArgument = operation.folds || operation.result === "target" ||
      operation.cut === BY_COUNTS;
    const optionsAt = hasArgument ? 2 : 1;
    if (operation.result === "target") return fromRoot(optionsAt);
    return operation.rooted ? rooted(optionsAt) : collective;
  };
  const collectives = Object.fromEntries(COLLECTIVES.map((row) => [row.name, readerOf(row)]));
  const withTwins = Object.entries({
    ...collectives,
    alltoallw: partsReader(backend),
    send,
    recv: receive(1),
    probe: receive(0),
  })
    .flatMap(([name, reader]) => [[name, reader], [`i${name}`, reader]]);
  const sendrecv: Reader = {
    before([data, dest, _target, options]) {
      const { source, tag, sendTag = tag } = optionsIn(options);
      return { ...send.before!([data, dest, { tag: sendTag }]), source: asNumber(source) };
    },
    after: (result) => ({ source: Object(result).source }),
  };
  const others = {
    dup: {},
    split: {},
    splitShared: {},
    subset: {},
    allocWindow: {},
    allocShared: {},
    cartesian: {},
    graph: {},
    openFile: {},
    abort: {},
    shouldStop: {},
  };
  const sends = { ssend: send, issend: send, sendrecv };
  const exact = { exactSum: collective, exactDot: collective };
  const records = { exchange: collective, sort: collective };
  return {
    ...Object.fromEntries(withTwins),
    ...sends,
    ...exact,
    ...records,
    ...others,
    report: {},
  };
}

function objectReaders(backend: string): Record<string, Reader> {
  const given = verbs(backend, () => undefined), gotten = verbs(backend, () => lastBytes.received);
  const giving = (reader: Reader) => ({ ...reader, after: () => ({ bytes: lastBytes.sent }) });
  const send = giving(given.send), collective = giving(given.collective), { receive } = gotten;
  const rooted = (optionsAt: number) => giving(given.rooted(optionsAt));
  const fromRoot = (optionsAt: number) => ({
    ...given.rooted(optionsAt),
    after: gotten.fromRoot(optionsAt).after,
  });
  return {
    send,
    isend: send,
    recv: receive(0),
    irecv: receive(0),
    sendrecv: {
      before([value, dest, options]) {
        const { source, tag, sendTag = tag } = optionsIn(options);
        return { ...send.before!([value, dest, { tag: sendTag }]), source: asNumber(source) };
      },
      after: (result) => ({ source: Object(result).source, bytes: lastBytes.sent }),
    },
    bcast: fromRoot(1),
    scatter: fromRoot(1),
    gather: rooted(1),
    reduce: rooted(2),
    allgather: collective,
    alltoall: collective,
    allreduce: collective,
    groupBy: given.collective,
    reduceBy: given.collective,
    sort: given.collective,
  };
}

function windowReaders(component: string): Record<string, Reader> {
  const access = (rankAt: number, bytesOf = bufferBytes): Reader => ({
    before: (args) => ({ component, peer: asNumber(args[rankAt]), bytes: bytesOf(args[0]) }),
  });
  const [copy, unsized] = [access(1), () => undefined], atRank = access(0, unsized);
  return {
    ...{ put: copy, get: copy, iget: copy, accumulate: access(2) },
    ...{ fetchAndOp: access(2, unsized), compareExchange: access(2, unsized) },
    ...{ lock: atRank, flush: atRank, fence: { collective: true }, close: {} },
  };
}

function fileReaders(): Record<string, Reader> {
  const transfer = (component: string): Reader => ({
    before: ([_position, data]) => ({ component, bytes: bufferBytes(data) }),
  });
  const [alone, together] = [transfer("independent"), transfer("two-phase")];
  const lines: Reader = { before: () => ({ component: "independent" }) };
  const asBytes = (data: unknown) =>
    typeof data === "string" ? new TextEncoder().encode(data) : data;
  return {
    ...{ lines, lineChunks: lines, head: lines },
    writeOrdered: { before: ([data]) => together.before!([0, asBytes(data)]) },
    ...{ readAt: alone, writeAt: alone, ireadAt: alone, iwriteAt: alone },
    ...{ readAtAll: together, writeAtAll: together },
    ...{ setView: {}, setInfo: {}, setSize: {}, sync: {}, close: {} },
  };
}

function errorLabel(error: unknown): string {
  return error instanceof MpiError ? error.code : error instanceof Error ? error.name : "thrown";
}

class Tracer {
  readonly #log: TraceLog;
  /** The call under way. Those that the library makes inside it are not the user's. */
  #current: { call: number; reader: Reader; collective?: Call } | undefined;

  constructor(log: TraceLog) {
    this.#log = log;
  }

  wrapMethods(owner: object, prefix: string, readers: Record<string, Reader>): void {
    const record = this.#record.bind(this);
    for (const [key, reader] of Object.entries(readers)) {
      const method: Method = Reflect.get(owner, key);
      const name = prefix + key;
      Reflect.set(owner, key, function (this: unknown, ...args: unknown[]) {
        return record(name, reader, args, () => method.apply(this, args));
      });
    }
  }

  wrapSpan(): void {
    const { span } = Communicator.prototype, enclose = this.#enclose.bind(this);
    Communicator.prototype.span = function <T>(name: string, work: () => T): T {
      const invoke = () => span.call(this, name, work) as T;
      return typeof name === "string" ? enclose(name, {}, invoke) : invoke();
    };
  }

  wrapMap(): void {
    const map = Objects.prototype.map as Method, enclose = this.#enclose.bind(this);
    Reflect.set(Objects.prototype, "map", function (this: unknown, ...args: unknown[]) {
      const peer = asNumber(optionsIn(args[2]).root) ?? 0;
      return enclose("objects.map", { peer }, () => map.apply(this, args));
    });
  }

  /** Unlike any other, this slice has those of the calls made inside it, and outlasts a promise. */
  #enclose<T>(name: string, details: CallDetails, invoke: () => T): T {
    const log = this.#log, call = log.begin(name, details);
    const fail = (error: unknown) => {
      log.amend(call, { error: errorLabel(error) });
      log.end(call);
      throw error;
    };
    try {
      const result = invoke();
      if (result instanceof Promise) {
        return result.then((value) => (log.end(call), value), fail) as T;
      }
      log.end(call);
      return result;
    } catch (error) {
      return fail(error);
    }
  }

  /** A component that declines a call hands that same call on, so the last to be given it serves. */
  wrapComponent(component: string, collectives: Collectives): void {
    const start = collectives.start.bind(collectives);
    collectives.start = (call) => {
      const current = this.#current;
      if (current?.reader.collective && (current.collective ??= call) === call) {
        this.#log.amend(current.call, { component });
      }
      start(call);
    };
  }

  #record(name: string, reader: Reader, args: unknown[], invoke: () => unknown): unknown {
    if (this.#current) return invoke();
    const call = this.#log.begin(name, reader.before?.(args) ?? {});
    this.#current = { call, reader };
    let result: unknown;
    try {
      result = invoke();
    } catch (error) {
      this.#log.amend(call, { error: errorLabel(error) });
      throw error;
    } finally {
      this.#log.end(call);
      this.#current = undefined;
    }
    if (!reader.after) return result;
    if (result instanceof MpiRequest && reader.atEnd) this.#amendAtEnd(call, reader, result);
    else this.#log.amend(call, reader.after(result));
    return result;
  }

  #amendAtEnd(call: number, reader: Reader, request: MpiRequest): void {
    onRequestEnd(request, (failed, value) => {
      this.#log.amend(call, failed ? { error: errorLabel(value) } : reader.after!(value));
    });
  }
}

/** Records this thread's calls from now on. Call it before the first communicator is made. */
export function traceCalls(buffer: SharedArrayBuffer, rank: number, backend: string): void {
  const log = new TraceLog(buffer);
  log.claim(rank);
  const tracer = new Tracer(log);
  tracer.wrapMethods(Communicator.prototype, "", communicatorReaders(backend));
  tracer.wrapSpan();
  tracer.wrapMethods(Objects.prototype, "objects.", objectReaders(backend));
  tracer.wrapMap();
  tracer.wrapMethods(CartesianGrid.prototype, "grid.", { sub: {}, halo: {} });
  const halo = { before: () => ({ component: backend }) };
  tracer.wrapMethods(GridHalo.prototype, "halo.", { exchange: halo, iexchange: halo });
  tracer.wrapMethods(NeighbourGraph.prototype, "graph.", graphReaders(backend));
  tracer.wrapMethods(MpiWindow.prototype, "window.", windowReaders(backend));
  tracer.wrapMethods(ParallelFile.prototype, "file.", fileReaders());
  tracer.wrapMethods(MpiRequest.prototype, "request.", { wait: {}, test: {}, cancel: {} });
  tracer.wrapMethods(MpiRequest, "", { waitAll: {}, waitAny: {} });
  tracer.wrapMethods(Endings.prototype, "completed.", { wait: {} });
  tracer.wrapMethods(Persistent.prototype, "persistent.", { start: {} });
  selectionObserver.onSelected = (name, collectives) => tracer.wrapComponent(name, collectives);
}
