// The public shapes of records.

import type { TypedArray } from "../../core/element_types.ts";
import type { Data } from "../../memory/memory.ts";

/** Several buffers that one call treats alike, such as a model's tensors. Their element types may differ. */
export type Bundle = readonly Data[] | { readonly [name: string]: Data };

/** Several numbers that one call treats alike, such as a step's statistics. */
export type NamedNumbers = { readonly [name: string]: number };

/** Records kept as one array per field. A field may be several elements wide. */
export type Columns = { readonly [name: string]: TypedArray };

/** What objects are grouped by. Keys are equal as in a `Map`. */
export type Key = string | number | bigint;
