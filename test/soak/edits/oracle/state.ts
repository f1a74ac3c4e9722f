import { execa } from "execa";

/** `pulumi stack` checks the state's integrity as it loads it. `stack output` and `stack export` do not. */
export async function faultsOfState(cwd: string, stacks: string[]): Promise<string[]> {
  const faults: string[] = [];
  for (const stack of stacks) {
    const { failed, stderr } = await execa("pulumi", ["stack", "--stack", stack, "--non-interactive"], {
      cwd,
      reject: false,
    });
    if (failed) faults.push(`Pulumi refuses the state of ${stack}: ${stderr}`);
  }
  return faults;
}
