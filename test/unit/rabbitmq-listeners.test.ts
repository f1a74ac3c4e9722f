import { expect, test } from "vitest";
import { valuesOf } from "../../components/core/secrets.ts";
import type { RabbitmqSpecInput } from "../../components/kinds/rabbitmq/schema/index.ts";
import { configOf, containerOf, render } from "./rabbitmq-fixtures.ts";

const ALL = ["stream", "web_amqp", "web_stomp", "web_mqtt", "stomp", "mqtt"].map((name) => `rabbitmq_${name}`);
const TLS = { secretName: "tls" };
const TLS_ONLY = { ...TLS, disableNonTLSListeners: true };
const keyPair = (prefix: string) => [
  `${prefix}.certfile = /etc/rabbitmq-tls/tls.crt`,
  `${prefix}.keyfile = /etc/rabbitmq-tls/tls.key`,
];

function listen(additionalPlugins: string[], tls?: RabbitmqSpecInput["tls"]) {
  const cluster = render({ rabbitmq: { additionalPlugins }, tls, resources: {} });
  return {
    container: containerOf(cluster).ports?.map(({ name, containerPort }) => `${name} ${containerPort}`),
    service: cluster.service.spec.ports?.map(({ name, port, appProtocol }) => `${name} ${port} ${appProtocol}`),
    secret: valuesOf(cluster.defaultUser),
    config: configOf(cluster),
  };
}

const stream = (plugin: string) => [
  plugin,
  "stream-port",
  "stream 5552 rabbitmq.com/stream",
  "streams 5551 rabbitmq.com/stream-tls",
];

test.for([
  ["rabbitmq_mqtt", "mqtt-port", "mqtt 1883 mqtt", "mqtts 8883 mqtts"],
  ["rabbitmq_stomp", "stomp-port", "stomp 61613 stomp.github.io/stomp", "stomps 61614 stomp.github.io/stomp-tls"],
  ["rabbitmq_web_mqtt", "web-mqtt-port", "web-mqtt 15675 http", "web-mqtt-tls 15676 https"],
  ["rabbitmq_web_stomp", "web-stomp-port", "web-stomp 15674 http", "web-stomp-tls 15673 https"],
  ["rabbitmq_web_amqp", "web-amqp-port", "web-amqp 15678 http", "web-amqp-tls 15677 https"],
  stream("rabbitmq_stream"),
  stream("rabbitmq_stream_management"),
  stream("rabbitmq_multi_dc_replication"),
])(
  "%s has the same ports in the Service, the Secret and the config",
  ([plugin = "", key = "", plain = "", secure = ""]) => {
    const added = (tls?: RabbitmqSpecInput["tls"]) =>
      listen([plugin], tls).service?.filter((port) => !listen([], tls).service?.includes(port));
    expect([added(), added(TLS), added(TLS_ONLY)]).toEqual([[plain], [plain, secure], [secure]]);

    const [plainPort, securePort] = [plain, secure].map((port) => port.split(" ")[1]);
    expect(listen([plugin]).secret[key]).toBe(plainPort);
    expect(listen([plugin], TLS).secret[key]).toBe(securePort);
    expect(listen([plugin], TLS).config).toContainEqual(expect.stringMatching(` = ${securePort}$`));
  },
);

test("container ports keep the operator's order, whatever the order of the plugins", () => {
  expect(listen(ALL, TLS).container?.join(", ")).toBe(
    "epmd 4369, amqp 5672, management 15672, prometheus 15692, mqtt 1883, web-mqtt 15675, stomp 61613, " +
      "web-stomp 15674, web-amqp 15678, stream 5552, amqps 5671, management-tls 15671, prometheus-tls 15691, " +
      "mqtts 8883, stomps 61614, streams 5551, web-mqtt-tls 15676, web-stomp-tls 15673, web-amqp-tls 15677",
  );
  expect(listen(ALL, TLS_ONLY).container?.join(", ")).toBe(
    "epmd 4369, amqps 5671, management-tls 15671, prometheus-tls 15691, mqtts 8883, stomps 61614, streams 5551",
  );
});

const CORE = [
  ...keyPair("ssl_options"),
  "listeners.ssl.default = 5671",
  ...keyPair("management.ssl"),
  "management.ssl.port = 15671",
  ...keyPair("prometheus.ssl"),
  "prometheus.ssl.port = 15691",
];

test("TLS keeps the plain listeners", () => {
  expect(listen(ALL, TLS).config).toEqual([
    ...CORE,
    "management.tcp.port = 15672",
    "prometheus.tcp.port = 15692",
    "mqtt.listeners.ssl.default = 8883",
    "stomp.listeners.ssl.1 = 61614",
    "web_mqtt.ssl.port = 15676",
    ...keyPair("web_mqtt.ssl"),
    "web_stomp.ssl.port = 15673",
    ...keyPair("web_stomp.ssl"),
    "web_amqp.tcp.port = 15678",
    "web_amqp.tls.port = 15677",
    ...keyPair("web_amqp.tls"),
    "stream.listeners.ssl.default = 5551",
  ]);
});

test("mutual TLS alone closes the plain listeners and verifies clients", () => {
  const trusts = (prefix: string) => `${prefix}.cacertfile = /etc/rabbitmq-tls/ca.crt`;
  expect(listen(ALL, { ...TLS_ONLY, caSecretName: "ca" }).config).toEqual([
    ...CORE,
    "listeners.tcp = none",
    "mqtt.listeners.ssl.default = 8883",
    "mqtt.listeners.tcp = none",
    "stomp.listeners.ssl.1 = 61614",
    "stomp.listeners.tcp = none",
    "web_mqtt.ssl.port = 15676",
    ...keyPair("web_mqtt.ssl"),
    "web_mqtt.tcp.listener = none",
    "web_stomp.ssl.port = 15673",
    ...keyPair("web_stomp.ssl"),
    "web_stomp.tcp.listener = none",
    "web_amqp.tls.port = 15677",
    ...keyPair("web_amqp.tls"),
    "stream.listeners.ssl.default = 5551",
    "stream.listeners.tcp = none",
    trusts("ssl_options"),
    "ssl_options.verify = verify_peer",
    ...["management.ssl", "prometheus.ssl", "web_mqtt.ssl", "web_stomp.ssl", "web_amqp.tls"].map(trusts),
  ]);
});
