/** One broker without a disk. Each test carries on from the one before. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Step } from "../../components/core/procedure.ts";
import { stop } from "../../components/kinds/rabbitmq/steps/stop.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import { drain, numbered, openChannel, publish, rabbitmq, stakesOf } from "../support/rabbitmq.ts";

const PLUGINS = ["rabbitmq_consistent_hash_exchange", "rabbitmq_shovel"];

const diskless = (heartbeat: number, additionalPlugins = PLUGINS) =>
  rabbitmq({
    persistence: { storage: "0" },
    rabbitmq: { additionalConfig: `heartbeat = ${heartbeat}`, additionalPlugins },
  });

describe("a broker without a disk", () => {
  let project: TestProject;
  const here = () => `on RabbitmqCluster ${project.name}/r`;
  const EVERYTHING = 'discard 50 of 50 messages in "orders" and lose every definition (queues: 1, exchanges: 1)';

  beforeAll(async () => {
    project = await TestProject.create("diskless");
    await project.write("r", diskless(30));
    await project.up();
  });
  afterAll(() => project.dispose());

  test("may restart with nobody asked while it holds nothing", async () => {
    await project.write("r", diskless(45));
    expect(planOf(await project.plan(), "RabbitmqCluster", "r").impact).toBe("disruptive");
  });

  test("is not restarted on a plan that was made before its messages came", async () => {
    await publish(project, "orders", numbered(50));
    await using client = await openChannel(project);
    await client.channel.assertExchange("spread", "x-consistent-hash");
    const rabbitmqName = { name: "r", namespace: project.name };
    const input = {
      rabbitmqName,
      upheaval: { stopping: ["r-server-0"], wipes: false },
      all: false,
      lossPlanned: false,
    };
    const step: Pick<Step, "cluster" | "approved"> = { cluster: project.cluster, approved: false };
    const stopping = () => stop.run(input, step as Step);
    await expect(stopping()).rejects.toThrow("lose every definition (queues: 1, exchanges: 1)");
    // A quorum queue reports its length every five seconds.
    await eventually(() => expect(stopping()).rejects.toThrow(EVERYTHING));
  });

  test("waits for approval to restart once it holds something", async () => {
    const pods = await project.uids("Pod");
    const outcome = await project.pass("up");
    expect(outcome).toMatchObject({ result: "held", applied: [] });
    expect(stakesOf(outcome)).toEqual([`would ${EVERYTHING} ${here()}`]);
    expect(await project.uids("Pod")).toEqual(pods);
  });

  test("waits for approval to lose a plugin that is in use, and not one that is idle", async () => {
    await project.write("r", diskless(30, []));
    expect(stakesOf(await project.plan())).toEqual([`would put 1 x-consistent-hash exchanges out of use ${here()}`]);
    await project.write("r", diskless(30, PLUGINS.slice(0, 1)));
    expect((await project.up()).output).toContain("set the plugins");
  });

  test("waits for approval to be removed, and the plan promises no claim", async () => {
    await project.remove("r");
    const outcome = await project.pass("up");
    expect(outcome).toMatchObject({ result: "held", applied: [] });
    expect(planOf(outcome, "RabbitmqCluster", "r").changes).toContainEqual(
      expect.objectContaining({
        subject: "stop every node, which has no claim to keep its data on",
        stake: expect.stringContaining('discard 50 of 50 messages in "orders"'),
      }),
    );
  });

  test("is not removed by plain pulumi either, until it is approved by name", async () => {
    const refused = await project.pulumi("up", "--yes", "--skip-preview");
    const id = `local/RabbitmqCluster.rabbitmq.com/${project.name}/r`;
    expect([refused.code === 0, refused.output]).toEqual([
      false,
      expect.stringContaining(`HOLDFAST_APPROVE set to "${id}"`),
    ]);
    const approved = await project.run("pulumi", ["preview", "--stack", project.name], { HOLDFAST_APPROVE: id });
    expect([approved.code, approved.output]).toEqual([0, expect.stringContaining("to delete")]);
    expect(await drain(project, "orders")).toEqual(numbered(50));
  });
});
