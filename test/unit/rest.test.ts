import { expect, test } from "vitest";
import { Unreachable } from "../../components/core/errors.ts";
import { type Exchange, RestApi } from "../../components/kubernetes/client/rest.ts";

const CLAIMS = { apiVersion: "v1", kind: "PersistentVolumeClaim" };
const SETS = { apiVersion: "apps/v1", kind: "StatefulSet" };
const DISCOVERY = {
  "/api/v1": { resources: [{ name: "persistentvolumeclaims", kind: CLAIMS.kind, namespaced: true }] },
  "/apis": { groups: [{ versions: [{ groupVersion: "apps/v1" }] }] },
};

/** Answers every path but these with a 404. */
function serverWith(bodies: Record<string, object>, notFound: string): RestApi {
  return new (class extends RestApi {
    readonly server = "https://cluster.invalid";
    protected async exchange({ url: { pathname } }: Exchange) {
      return pathname in bodies
        ? { status: 200, text: JSON.stringify(bodies[pathname]) }
        : { status: 404, text: notFound };
    }
  })();
}

test.each(["404 page not found", "<html>Not Found</html>", '{"message":"no Route matched"}', "{"])(
  "a gateway's 404 is neither an empty list nor an absent object: %s",
  async (text) => {
    const [partly, wholly] = [serverWith(DISCOVERY, text), serverWith({}, text)];
    const reads = [partly, wholly].flatMap((api) => [
      api.list(CLAIMS),
      api.get({ ...CLAIMS, name: "a" }),
      api.list(SETS),
    ]);
    for (const read of await Promise.allSettled([...reads, wholly.reach()]))
      expect(read).toMatchObject({ reason: expect.any(Unreachable) });
  },
);

test("the API server's own says that an object is absent, and its list of groups that a kind is", async () => {
  const status = JSON.stringify({ kind: "Status", reason: "NotFound", message: "not found" });
  expect(await serverWith(DISCOVERY, status).get({ ...CLAIMS, name: "a" })).toBeUndefined();
  expect(await serverWith(DISCOVERY, "404 page not found").list({ apiVersion: "example.com/v1", kind: "A" })).toEqual(
    [],
  );
});

test("a busy server is asked again only after its Retry-After, and not at all if that is very long", async () => {
  const asked: number[] = [];
  const busyFor = (retryAfter: string) =>
    new (class extends RestApi {
      readonly server = "https://cluster.invalid";
      protected async exchange() {
        const isFirst = asked.push(Date.now()) % 2 === 1;
        return isFirst
          ? { status: 429, text: "{}", retryAfter }
          : { status: 200, text: JSON.stringify(DISCOVERY["/api/v1"]) };
      }
    })();
  await busyFor("1").reach();
  expect(asked[1]! - asked[0]!).toBeGreaterThanOrEqual(1_000);
  const api = busyFor("3600");
  await expect(api.reach()).rejects.toThrow("429");
  // That failure is not remembered.
  expect(await api.resourceOf(CLAIMS)).toMatchObject({ kind: CLAIMS.kind });
});
