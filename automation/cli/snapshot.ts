/** What `bin/from-snapshot` has Node save: the offline commands, loaded and run once on the path that it names. */
import "./offline.ts";
import { startupSnapshot } from "node:v8";
import { reportFailure } from "./output.ts";
import { checkSeparately } from "./paths.ts";
import { program } from "./program.ts";

void checkSeparately(process.argv.slice(2));

startupSnapshot.setDeserializeMainFunction(() => {
  program.parseAsync(process.argv.slice(1), { from: "user" }).catch(reportFailure);
});
