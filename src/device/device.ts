// This rank's devices. All ranks share each device's context, but streams, events and loaded code
// are a rank's own, and are released when its thread ends.
import { CUDA, type Cudart } from "../../ffi/cudart.ts";
import { checkInteger } from "../core/errors.ts";
import { onThreadEnd, rankState } from "../runtime/rank_state.ts";
import { check } from "./errors.ts";
import { requireRuntime } from "./status.ts";
import { Stream } from "./stream.ts";

const output = new Int32Array(1);

/** One device, as this rank uses it. Nothing is created on it until it is needed. */
export class Device {
  #stream: Stream | undefined;
  #transferStream: Stream | undefined;
  readonly #peers = new Map<number, boolean>();

  constructor(readonly api: Cudart, readonly index: number) {}

  /** `cuda.stream`: the user's kernels and copies. */
  get stream(): Stream {
    return this.#stream ??= this.#createStream();
  }

  /** Communication, which thus can overlap later work on `stream`. */
  get transferStream(): Stream {
    return this.#transferStream ??= this.#createStream();
  }

  /** `stream`, if anything can have been queued on it. */
  get streamInUse(): Stream | undefined {
    return this.#stream;
  }

  /** Makes it the thread's device. Other libraries on the thread may have chosen another. */
  activate(): void {
    const code = this.api.cudaSetDevice(this.index);
    if (code !== 0) check(`use device ${this.index}`, "cudaSetDevice", code);
  }

  attribute(attribute: number): number {
    const code = this.api.cudaDeviceGetAttribute(output, attribute, this.index);
    check(`read the limits of device ${this.index}`, "cudaDeviceGetAttribute", code);
    return output[0]!;
  }

  /** Gives this device direct access to `peer`'s memory if it can. Copies work without. */
  connect(peer: number): boolean {
    if (peer === this.index) return true;
    if (!this.#peers.has(peer)) this.#peers.set(peer, this.#enablePeer(peer));
    return this.#peers.get(peer)!;
  }

  /** Waits for all of this rank's work. Never throws. */
  drain(): void {
    this.#stream?.drain();
    this.#transferStream?.drain();
  }

  #enablePeer(peer: number): boolean {
    const { api } = this;
    const action = `reach device ${peer} from device ${this.index}`;
    check(action, "cudaDeviceCanAccessPeer", api.cudaDeviceCanAccessPeer(output, this.index, peer));
    if (output[0] === 0) return false;
    this.activate();
    const code = api.cudaDeviceEnablePeerAccess(peer, 0);
    // Access belongs to the device, so another rank may have been first.
    const enabled = code === 0 || code === CUDA.cudaErrorPeerAccessAlreadyEnabled;
    if (!enabled && code !== CUDA.cudaErrorTooManyPeers) {
      check(action, "cudaDeviceEnablePeerAccess", code);
    }
    api.cudaGetLastError();
    return enabled;
  }

  #createStream(): Stream {
    const stream = new Stream(this);
    releaseAtRankEnd(() => stream.destroy());
    return stream;
  }
}

const devices: Device[] = [];
const releases: (() => void)[] = [];
let current: Device | undefined;

function releaseAll(): void {
  drainDevices();
  for (const release of releases.splice(0).reverse()) release();
  devices.length = 0;
}

/** Has `release` called when the rank ends, once its streams are idle. It must not throw. */
export function releaseAtRankEnd(release: () => void): void {
  if (releases.push(release) === 1) onThreadEnd(releaseAll);
}

/** Waits for this rank's work on every device. Never throws. */
export function drainDevices(): void {
  devices.forEach((device) => device.drain());
}

/** Waits for every rank's work on these devices. Never throws. */
export function drainAllRanks(indices: Iterable<number>): void {
  if (!current) return;
  const { api } = current;
  for (const index of indices) if (api.cudaSetDevice(index) === 0) api.cudaDeviceSynchronize();
  api.cudaSetDevice(current.index);
  api.cudaGetLastError();
}

/** The device with this index. `action` completes "Cannot ..." if there is none. */
function deviceAt(action: string, index: number): Device {
  const { api, deviceCount } = requireRuntime(action);
  checkInteger(action, "the device", index, 0, deviceCount - 1);
  return devices[index] ??= new Device(api, index);
}

/** This rank's device. `action` completes "Cannot ..." if CUDA is not available. */
export function currentDevice(action: string): Device {
  if (current) return current;
  const device = deviceAt(action, rankState.localRank % requireRuntime(action).deviceCount);
  // Otherwise the thread's first CUDA call would make a context on device 0.
  device.activate();
  return current = device;
}

/** This rank's stream, if anything can have been queued on it. Never loads CUDA. */
export function streamInUse(): Stream | undefined {
  return current?.streamInUse;
}

/** Changes this rank's device. */
export function setDevice(index: number): void {
  const device = deviceAt("set the CUDA device", index);
  // So the rank's own work is only ever pending on one stream, and "stream order" means one thing.
  if (device !== current) streamInUse()?.synchronize();
  device.activate();
  current = device;
}
