/** The user's own reads and writes, which Deno carries out by address. The rank's entry fills it in. */
export const ownIo = { isUnderWay: (): boolean => false };
