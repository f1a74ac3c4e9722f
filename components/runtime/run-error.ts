import * as pulumi from "@pulumi/pulumi";

/**
 * Ends the program with a message and no stack. The SDK inspects every uncaught error in colour, and Node 24 can spin
 * for most of a minute on the SDK's own stack frames.
 */
export function runError(message: string): Error {
  return Object.assign(new pulumi.RunError(message), { stack: undefined });
}
