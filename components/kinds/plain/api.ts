/** All that another kind may import. */
export { plainKind } from "./index.ts";
