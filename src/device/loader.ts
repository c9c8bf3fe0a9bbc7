import { type Device, releaseAtRankEnd } from "./device.ts";
import { DriverModule } from "./driver_module.ts";
import { LibraryModule } from "./library_module.ts";
import type { Entry, Module } from "./module.ts";
import { requireRuntime } from "./status.ts";

const LIBRARIES_SINCE = 12080;

interface Loaded {
  readonly module: Module;
  readonly entries: Map<string, Entry>;
}

const loaded = new WeakMap<Device, Map<string, Loaded>>();

/** Loads PTX, or takes up the module that another thread has loaded as `handle`. */
export function openModule(
  device: Device,
  ptx: () => string,
  action: string,
  handle?: bigint,
): Module {
  const { api, runtimeVersion, driverVersion } = requireRuntime(action);
  // A runtime may run on an older driver of its major version, but then lacks its newer features.
  return api.cudaLibraryLoadData && Math.min(runtimeVersion, driverVersion) >= LIBRARIES_SINCE
    ? new LibraryModule(device, ptx, action, handle)
    : new DriverModule(device, ptx, action, handle);
}

/** A kernel of `ptx`, ready to launch. The text is compiled once for each rank and device. */
export function loadEntry(device: Device, ptx: string, name: string): Entry {
  const modules = loaded.get(device) ?? new Map<string, Loaded>();
  loaded.set(device, modules);
  const known = modules.get(ptx);
  let entry = known?.entries.get(name);
  if (entry) return entry;

  device.activate();
  const module = known?.module ?? openModule(device, () => ptx, `load kernel ${name}`);
  try {
    entry = module.entry(name);
  } catch (error) {
    if (!known) module.unload();
    throw error;
  }
  if (!known) {
    modules.set(ptx, { module, entries: new Map() });
    releaseAtRankEnd(() => module.unload());
  }
  modules.get(ptx)!.entries.set(name, entry);
  return entry;
}
