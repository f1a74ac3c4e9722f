/** The component in a user's own Pulumi program, with TLS. */
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { connect } from "node:tls";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TestProject } from "../support/project.ts";
import { issueCertificate, credentialsOf, drain, NEWER, publish, QUORUM } from "../support/rabbitmq.ts";

const [PASSWORD, NOTE] = ["p@ss/word:from-config", "for-our-eyes-only"];

const program = (namespace: string, storage: string, retain: boolean) => `
import { readFileSync } from "node:fs";
import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { RabbitmqCluster } from "holdfast";

const provider = new k8s.Provider("mine", { context: "sandbox", namespace: "${namespace}", enableSecretMutable: true });
const stringData = Object.fromEntries(["tls.crt", "tls.key"].map((file) => [file, readFileSync("../" + file, "utf8")]));
const own = new k8s.core.v1.Namespace("own", { metadata: { name: "${namespace}" } }, { provider, retainOnDelete: ${retain} });
const tls = new k8s.core.v1.Secret("tls", { stringData }, { provider, dependsOn: own });
const additionalConfig = pulumi.interpolate\`default_user = app\\ndefault_pass = \${new pulumi.Config("app").requireSecret("password")}\`;
const spec = { image: "${NEWER}", delayStartSeconds: 0, persistence: { storage: "${storage}" }, rabbitmq: { additionalConfig } };
const metadata = { annotations: { note: pulumi.secret("${NOTE}") } };
export const { host, secretName } = new RabbitmqCluster("r", { metadata, spec: { ...spec, tls: { secretName: tls.metadata.name, disableNonTLSListeners: true } } }, { provider });
`;

describe("a program of a user's own", () => {
  let project: TestProject;
  const host = () => `r.${project.name}.svc`;
  const writeProgram = (storage: string, retain = false) =>
    writeFile(join(project.root, "stacks/index.ts"), program(project.name, storage, retain));

  async function up(): Promise<string> {
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    return output;
  }

  beforeAll(async () => {
    project = await TestProject.create("own");
    await project.run("pulumi", ["stack", "init", project.name]);
    await project.pulumi("config", "set", "--secret", "app:password", PASSWORD);
    await writeProgram("2Gi");
  });
  afterAll(() => project.dispose());

  test("makes a broker that carries a message over TLS alone", async () => {
    const socket = { ca: [await issueCertificate(project, host())] };
    const preview = await project.pulumi("preview");
    expect(preview.code, preview.output).toBe(0);
    expect(preview.output).toContain("StatefulSet");
    expect(await up()).toMatch(new RegExp(`host *: "${host()}"`));

    expect((await credentialsOf(project)).connection_string).toMatch(/^amqps:\/\/app:p%40ss%2Fword/);
    await publish(project, "hello", ["over TLS"], QUORUM, { socket });
    expect(await drain(project, "hello", { socket })).toEqual(["over TLS"]);
  });

  test("serves a renewed certificate with no restart, and then previews no change", async () => {
    const pods = await project.uids("Pod");
    const ca = await issueCertificate(project, host());
    await up();
    const socket = connect({ host: host(), port: 5671, ca });
    await once(socket, "secureConnect");
    expect(socket.getPeerCertificate().fingerprint256).toBe(new X509Certificate(ca).fingerprint256);
    socket.destroy();
    expect(await project.uids("Pod")).toEqual(pods);

    const preview = await project.pulumi("preview", "--expect-no-changes");
    expect(preview.code, preview.output).toBe(0);
  });

  test("is refused in a preview by the same guards, and keeps its secret arguments secret", async () => {
    await writeProgram("1Gi");
    const { code, output } = await project.pulumi("preview");
    expect(code).not.toBe(0);
    expect(output).toContain("spec.persistence.storage: The storage is 2Gi and cannot shrink to 1Gi");
    for (const form of [PASSWORD, btoa(PASSWORD), NOTE])
      expect((await project.storedState()) + project.transcript).not.toContain(form);
  });

  test("cannot be destroyed with a Namespace that would take its claim along", async () => {
    for (const flags of [[], ["--skip-preview", "--continue-on-error"]]) {
      const { code, output } = await project.pulumi("destroy", "--yes", ...flags);
      expect([code === 0, output]).toEqual([false, expect.stringContaining("is protected")]);
    }
    expect(project.transcript).toContain("give the Namespace `retainOnDelete: true`");
    await writeProgram("2Gi", true);
    await up();
    const claims = await project.uids("PersistentVolumeClaim");
    const { code, output } = await project.pulumi("destroy", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    expect(Object.keys(claims)).toEqual(["persistence-r-server-0"]);
    expect(await project.uids("PersistentVolumeClaim")).toEqual(claims);
  });

  test("checks nothing against a cluster that a preview has yet to make", async () => {
    const fromNewCluster = `
      import { local } from "@pulumi/command";
      import * as k8s from "@pulumi/kubernetes";
      import { RabbitmqCluster } from "holdfast";
      const provider = new k8s.Provider("new", { kubeconfig: new local.Command("cluster", { create: "true" }).stdout });
      new RabbitmqCluster("other", {}, { provider });`;
    await writeFile(join(project.root, "stacks/index.ts"), fromNewCluster);
    const { code, output } = await project.pulumi("preview");
    expect(code, output).toBe(0);
    expect(output).toContain("An argument is not known yet");
    expect(output).not.toContain("other#");
  });
});
