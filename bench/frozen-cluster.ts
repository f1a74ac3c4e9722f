/** What one frozen cluster of three adds to a pass that applies an edit. */
import { ControlPlane } from "../sandbox/control-planes.ts";
import { options, TestProject } from "../test/support/project.ts";

const GOAL_SECONDS = 15;

const planes = [new ControlPlane(), new ControlPlane()] as const;
const project = await TestProject.create("bench");
const everywhere = options({ placement: "local, a, b" });

async function pass(value: string, expected: number): Promise<number> {
  await project.write("settings", {
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "settings", ...everywhere },
    data: { value },
  });
  const start = performance.now();
  const { code, output } = await project.holdfast("up");
  if (code !== expected || !output.includes("settings on b: ")) throw new Error(output);
  return (performance.now() - start) / 1_000;
}

try {
  await Promise.all(planes.map((plane) => plane.start()));
  const [a, b] = planes.map(({ kubeconfig }) => ({ context: "sandbox", kubeconfig }));
  await project.configure({ "holdfast:clusters": { local: { context: "sandbox" }, a, b } });
  await project.write("namespace", {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: project.name, ...everywhere },
  });
  await pass("first", 0);
  const usual = await pass("usual", 0);
  planes[0].freeze();
  const frozen = await pass("frozen", 1);
  const verdict = frozen - usual <= GOAL_SECONDS ? "met" : "MISSED";
  console.log(`One edit on three clusters: ${usual.toFixed(1)} s`);
  console.log(
    `With one frozen: ${frozen.toFixed(1)} s, ${(frozen / usual).toFixed(2)} times that (goal: ${GOAL_SECONDS} s more at most, ${verdict})`,
  );
} finally {
  await Promise.all(planes.map((plane) => plane.stop()));
  await project.dispose();
}
