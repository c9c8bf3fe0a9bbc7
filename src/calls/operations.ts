// The table of collectives. Argument checks, signatures, error texts, traces and the nonblocking
// twins all follow from a row, and so does its algorithm on a board.

/** How an input is divided among the ranks that receive from it. */
export const WHOLE = 0, EVENLY = 1, BY_COUNTS = 2;
/** Whose inputs a rank's result is made of. */
export const ALL = 0, ROOT = 1, UP_TO_ITSELF = 2, BEFORE_ITSELF = 3;

export interface Operation {
  /** The index in OPERATIONS, which is how it travels between ranks. */
  readonly code: number;
  readonly name: string;
  /** The name of its nonblocking twin. */
  readonly twin: string;
  /** Whether it takes a buffer at all. */
  readonly carriesData: boolean;
  readonly sources: typeof ALL | typeof ROOT | typeof UP_TO_ITSELF | typeof BEFORE_ITSELF;
  /** Whether only the root gets a result. */
  readonly toRoot: boolean;
  readonly cut: typeof WHOLE | typeof EVENLY | typeof BY_COUNTS;
  /** Whether a rank folds its sources' blocks, or else puts them end to end. */
  readonly folds: boolean;
  /** Whether the ranks may not know how long each other's inputs are. */
  readonly varies: boolean;
  /** Where the result goes: the option `into`, the second argument, or the input itself. */
  readonly result: "into" | "target" | "data";
  readonly options: readonly string[];
  /** These follow from the above. */
  readonly rooted: boolean;
  readonly givesCounts: boolean;
}

const rows: Operation[] = [];
export const OPERATIONS: readonly Operation[] = rows;

type Row = Partial<Omit<Operation, "code" | "name" | "twin" | "rooted" | "givesCounts">>;

function define(name: string, row: Row): Operation {
  const { carriesData = true, sources = ALL, toRoot = false, cut = WHOLE } = row;
  const { folds = false, varies = false, result = "into" } = row;
  const rooted = toRoot || sources === ROOT;
  const into = carriesData && result === "into" ? ["into"] : [];
  const operation: Operation = {
    code: rows.length,
    name,
    twin: `i${name}`,
    carriesData,
    sources,
    toRoot,
    cut,
    folds,
    varies,
    result,
    options: [...into, ...rooted ? ["root"] : [], ...row.options ?? []],
    rooted,
    givesCounts: varies && sources === ALL,
  };
  rows.push(operation);
  return operation;
}

const folds = true, toRoot = true, varies = true, options = ["recvCounts"];
const placed = [...options, "recvOffsets"];
const scatters = { sources: ROOT, varies, result: "target" } as const;

export const BARRIER = define("barrier", { carriesData: false });
export const BCAST = define("bcast", { sources: ROOT, result: "data" });
export const REDUCE = define("reduce", { folds, toRoot });
export const ALLREDUCE = define("allreduce", { folds });
export const SCAN = define("scan", { folds, sources: UP_TO_ITSELF });
export const EXSCAN = define("exscan", { folds, sources: BEFORE_ITSELF });
export const REDUCE_SCATTER = define("reduceScatter", { folds, cut: BY_COUNTS, options });
export const GATHER = define("gather", { toRoot });
export const ALLGATHER = define("allgather", {});
export const ALLTOALL = define("alltoall", { cut: EVENLY });
export const SCATTER = define("scatter", { ...scatters, cut: EVENLY });
export const GATHERV = define("gatherv", { varies, toRoot, options: placed });
export const ALLGATHERV = define("allgatherv", { varies, options: placed });
export const ALLTOALLV = define("alltoallv", {
  varies,
  cut: BY_COUNTS,
  options: [...placed, "sendOffsets"],
});
export const SCATTERV = define("scatterv", {
  ...scatters,
  cut: BY_COUNTS,
  options: ["sendCounts", "sendOffsets"],
});

/** Those that are methods of a communicator, each with its twin. */
export const COLLECTIVES: readonly Operation[] = [...rows];

// These only name a call in reports: it runs as one of the above.
const nameOnly = (name: string) => define(name, { carriesData: false });
export const DUP = nameOnly("dup");
export const SPLIT = nameOnly("split");
export const CARTESIAN = nameOnly("cartesian");
export const SUB = nameOnly("sub");
export const EXACT_SUM = nameOnly("exactSum");
export const EXACT_DOT = nameOnly("exactDot");
export const OPEN_FILE = nameOnly("openFile");
export const OBJECT_MAP = nameOnly("objects.map");
export const ALLTOALLW = nameOnly("alltoallw");
export const HALO = nameOnly("halo");
export const GRAPH = nameOnly("graph");
export const EXCHANGE = nameOnly("exchange");
export const SORT = nameOnly("sort");
export const GROUP_BY = nameOnly("groupBy");
export const REDUCE_BY = nameOnly("reduceBy");
export const SAVE_NPY = nameOnly("saveNpy");
export const LOAD_NPY = nameOnly("loadNpy");
export const SPLIT_SHARED = nameOnly("splitShared");
export const SUBSET = nameOnly("subset");
export const ALLOC_WINDOW = nameOnly("allocWindow");
export const ALLOC_SHARED = nameOnly("allocShared");
export const FENCE = nameOnly("window.fence");
export const CLOSE_WINDOW = nameOnly("window.close");
export const CHECK = nameOnly("check");
/** The checker's round before a call. Its detail has the low half of that call's word. */
export const GATE = nameOnly("gate");
