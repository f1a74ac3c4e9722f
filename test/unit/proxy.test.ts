import { expect, test, vi } from "vitest";
import { loadKubeconfig } from "../../components/kubernetes/client/kubeconfig.ts";
import { proxyFor } from "../../components/kubernetes/client/proxy.ts";

test.each<[string, string, boolean]>([
  ["https://api.example.com", "", true],
  ["https://api.example.com", "other.com, EXAMPLE.com", false],
  ["https://example.com", ".example.com", true],
  ["https://api.example.com", "*.example.com", false],
  ["https://notexample.com", "example.com", true],
  ["https://api.example.com:6443", "example.com:6443", false],
  ["https://api.example.com", "example.com:6443", true],
  ["https://api.example.com", "*", false],
  ["https://10.1.2.3:6443", "10.0.0.0/8", false],
  ["https://11.1.2.3", "10.0.0.0/8,2.3,10.0.0.0/99", true],
  ["https://[fd00::1]:6443", "fd00::/8", false],
  ["https://[fd00::1]:6443", "[fd00::1]:6443", false],
  ["https://127.0.0.1:6443", "", false],
  ["https://localhost", "", false],
  ["http://api.example.com", "", false],
])("%s, with NO_PROXY=%s, goes through HTTPS_PROXY: %s", (server, exempt, isProxied) => {
  const proxy = proxyFor(server, { https_proxy: "proxy.invalid:3128", NO_PROXY: exempt });
  expect(proxy).toBe(isProxied ? "http://proxy.invalid:3128" : undefined);
});

test("a cluster's own proxy wins over the environment's", () => {
  vi.stubEnv("HTTPS_PROXY", "http://shared.invalid");
  vi.stubEnv("NO_PROXY", "nothing");
  const server = "https://api.invalid";
  const clusters = [
    { name: "a", cluster: { server } },
    { name: "b", cluster: { server, "proxy-url": "http://own.invalid" } },
  ];
  const loaded = loadKubeconfig({ kubeconfig: JSON.stringify({ clusters }) });
  expect(loaded.clusters.map(({ proxyUrl }) => proxyUrl)).toEqual(["http://shared.invalid", "http://own.invalid"]);
});
