// What differs between the three binary interfaces of libmpi. tests/mpi/abis_test.ts compares
// every value with the headers of the installed libraries.

/** Each predefined handle: Open MPI's symbol, MPICH's value, the standard ABI's value. */
export const HANDLES = {
  COMM_WORLD: ["ompi_mpi_comm_world", 0x44000000, 0x101],
  COMM_SELF: ["ompi_mpi_comm_self", 0x44000001, 0x102],
  INFO_NULL: ["ompi_mpi_info_null", 0x1c000000, 0x130],
  INFO_ENV: ["ompi_mpi_info_env", 0x5c000001, 0x131],
  ERRORS_RETURN: ["ompi_mpi_errors_return", 0x54000001, 0x143],
  BYTE: ["ompi_mpi_byte", 0x4c00010d, 0x247],
  INT8_T: ["ompi_mpi_int8_t", 0x4c000137, 0x240],
  INT16_T: ["ompi_mpi_int16_t", 0x4c000238, 0x248],
  INT32_T: ["ompi_mpi_int32_t", 0x4c000439, 0x250],
  INT64_T: ["ompi_mpi_int64_t", 0x4c00083a, 0x258],
  UINT8_T: ["ompi_mpi_uint8_t", 0x4c00013b, 0x241],
  UINT16_T: ["ompi_mpi_uint16_t", 0x4c00023c, 0x249],
  UINT32_T: ["ompi_mpi_uint32_t", 0x4c00043d, 0x251],
  UINT64_T: ["ompi_mpi_uint64_t", 0x4c00083e, 0x259],
  FLOAT: ["ompi_mpi_float", 0x4c00040a, 0x210],
  DOUBLE: ["ompi_mpi_double", 0x4c00080b, 0x214],
  MAX: ["ompi_mpi_op_max", 0x58000001, 0x23],
  MIN: ["ompi_mpi_op_min", 0x58000002, 0x22],
  SUM: ["ompi_mpi_op_sum", 0x58000003, 0x21],
  PROD: ["ompi_mpi_op_prod", 0x58000004, 0x24],
  LAND: ["ompi_mpi_op_land", 0x58000005, 0x30],
  BAND: ["ompi_mpi_op_band", 0x58000006, 0x28],
  LOR: ["ompi_mpi_op_lor", 0x58000007, 0x31],
  BOR: ["ompi_mpi_op_bor", 0x58000008, 0x29],
  LXOR: ["ompi_mpi_op_lxor", 0x58000009, 0x32],
  BXOR: ["ompi_mpi_op_bxor", 0x5800000a, 0x2a],
  REPLACE: ["ompi_mpi_op_replace", 0x5800000d, 0x3c],
} as const;

/** Each integer constant: in Open MPI, in MPICH, in the standard ABI. */
export const INTEGERS = {
  ANY_SOURCE: [-1, -2, -1],
  ANY_TAG: [-1, -1, -2],
  UNDEFINED: [-32766, -32766, -32766],
  IN_PLACE: [1, -1, 1],
  TAG_UB: [0, 0x64400001, 501],
  THREAD_SERIALIZED: [2, 2, 2048],
  COMM_TYPE_SHARED: [0, 1, 221],
  MODE_NOCHECK: [1, 1024, 1024],
  WIN_MODEL: [11, 0x66000009, 605],
  WIN_UNIFIED: [0, 2, 321],
  ERR_TRUNCATE: [15, 14, 15],
  ERR_IN_STATUS: [18, 17, 19],
  ERR_NO_MEM: [39, 34, 39],
} as const;

/** One binary interface. */
export interface Abi {
  readonly name: "Open MPI" | "MPICH" | "MPI 5 standard";
  /** Its column in `HANDLES` and `INTEGERS`. */
  readonly column: 0 | 1 | 2;
  readonly handleType: "pointer" | "i32";
  /** The size of MPI_Status and the places of its public fields, all counted in ints. */
  readonly status: Readonly<Record<"size" | "source" | "tag" | "error", number>>;
}

export const OPEN_MPI: Abi = {
  name: "Open MPI",
  column: 0,
  handleType: "pointer",
  status: { size: 6, source: 0, tag: 1, error: 2 },
};

export const MPICH: Abi = {
  name: "MPICH",
  column: 1,
  handleType: "i32",
  status: { size: 5, source: 2, tag: 3, error: 4 },
};

export const STANDARD: Abi = {
  name: "MPI 5 standard",
  column: 2,
  handleType: "pointer",
  status: { size: 8, source: 0, tag: 1, error: 2 },
};

/** Sizes that are enough in all three, in bytes. */
export const MAX_LIBRARY_VERSION_STRING = 8192;
export const MAX_ERROR_STRING = 512;
export const MAX_PROCESSOR_NAME = 256;
export const MAX_PORT_NAME = 1024;
