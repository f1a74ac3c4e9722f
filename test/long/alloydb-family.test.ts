/** A primary with two secondaries and two read pools, on a fake that rejects overlapping operations. The tests run in order. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";
import { options, planOf, TestProject } from "../support/project.ts";

let project: TestProject;
let google: Google;
let make: ReturnType<typeof manifestsIn>;

beforeAll(async () => {
  project = await TestProject.create("alloy-family");
  google = new Google(project.name);
  make = manifestsIn(project.name);
  await google.set({ conflicts: true, operationMs: 400 });
});
afterAll(() => project.dispose());

const deleting = (name: string) => options({ "delete-data": name });

test("fault 6: they converge in one pass, each secondary through its own call", async () => {
  await project.write(
    "east",
    make.instance("east", "east", {}, deleting("east")),
    make.secondary("east", "main", { deletionPolicy: "FORCE" }, deleting("east")),
  );
  await project.write("west", make.instance("west", "west"), make.secondary("west", "main", { location: "us-west1" }));
  await project.write(
    "main",
    make.pool("a", "main"),
    make.pool("b", "main"),
    make.instance("primary", "main"),
    make.cluster("main"),
  );
  await project.up();
  expect(await google.writes()).toEqual([
    "POST clusters main",
    "POST main/instances primary",
    "POST main/instances a",
    "POST main/instances b",
    "POST clusters:createsecondary east",
    "POST east/instances:createsecondary east",
    "POST clusters:createsecondary west",
    "POST west/instances:createsecondary west",
  ]);
});

test("A4: roles that were swapped outside are reported, and nothing is promoted", async () => {
  await google.byHand("POST", `${google.name("west", "us-west1")}:switchover`);
  const outcome = await project.pass("up", "--yes");
  expect(outcome.code).toBe(1);
  for (const name of ["main", "west"])
    expect(planOf(outcome, "AlloyDBCluster", name).said).toContain("roles were swapped outside holdfast");
  expect(await google.writes()).toEqual([]);
  await google.byHand("POST", `${google.name("main")}:switchover`);
});

test("A3: a manifest that changes from SECONDARY promotes once, with approval, and its instance stays", async () => {
  const { uid } = (await google.stored("west/instances/west", "us-west1"))!;
  await project.write("west", make.instance("west", "west"), make.cluster("west", { location: "us-west1" }));
  const held = await project.pass("up");
  expect(held.code, held.output).toBe(2);
  expect(await google.writes()).toEqual([]);

  await project.up("--yes");
  expect(await google.writes()).toEqual(["POST west:promote"]);
  expect(await google.stored("west/instances/west", "us-west1")).toMatchObject({ uid, instanceType: "PRIMARY" });
  await project.expectNothingToDo();
});

test("fault 10: with both manifests gone, a secondary's instance is reported as abandoned and its cluster is deleted", async () => {
  await project.remove("east");
  const outcome = await project.up("--yes");
  const actionOn = (kind: string, sort: string) =>
    planOf(outcome, kind, "east").changes.find(({ subject }) => subject.startsWith(`${sort} `))?.action;
  expect([actionOn("AlloyDBInstance", "instance"), actionOn("AlloyDBCluster", "cluster")]).toEqual([
    "abandon",
    "delete",
  ]);
  expect(outcome.output).toMatch(/abandoned instance \S+\/east/);
  expect(await google.writes()).toEqual(["DELETE east true"]);
});

test("a cluster that was deleted outside is made again, empty, only with approval", async () => {
  await google.byHand("DELETE", google.name("west", "us-west1"), { force: "true" });
  const held = await project.pass("up");
  expect(held.code, held.output).toBe(2);
  expect(planOf(held, "AlloyDBCluster", "west").changes).toMatchObject([
    { action: "accept", impact: "destructive" },
    { action: "create", impact: "destructive", drift: true },
  ]);
  expect(await google.writes()).toEqual([]);
});
