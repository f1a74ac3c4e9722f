/** The one model of what a broker listens on. Service ports, container ports, config and the user Secret follow it. */
import type { V1ContainerPort, V1ServicePort } from "@kubernetes/client-node";
import type { RabbitmqManifest } from "../schema/index.ts";
import { pluginsOf, tlsOf } from "./settings.ts";

export const TLS_DIRECTORY = "/etc/rabbitmq-tls";
export const EPMD = { name: "epmd", port: 4369 };
const CERTIFICATE = `${TLS_DIRECTORY}/tls.crt`;
const KEY = `${TLS_DIRECTORY}/tls.key`;
const AUTHORITY = `${TLS_DIRECTORY}/ca.crt`;

type Config = Record<string, string | number>;

interface Port {
  name: string;
  port: number;
  appProtocol: string;
}

interface Listener {
  /** Any of these opens it. Absent for what is always open. */
  plugins?: string[];
  plain: Port;
  tls: Port;
  /** The key of the user Secret that advertises it. */
  secretKey?: string;
  /** The keys that open its TLS port. */
  tlsConfig(port: number): Config;
  /** The key that keeps its plain port open beside TLS, where one is needed. */
  keepPlainKey?: string;
  /** The key that closes its plain port, where one is needed. */
  closePlainKey?: string;
  /** The keys that make it verify clients. */
  mutualConfig?: Config;
}

const port = (name: string, port: number, appProtocol: string): Port => ({ name, port, appProtocol });
const keyPair = (prefix: string) => ({ [`${prefix}.certfile`]: CERTIFICATE, [`${prefix}.keyfile`]: KEY });
const authority = (prefix: string) => ({ [`${prefix}.cacertfile`]: AUTHORITY });

const amqp: Listener = {
  plain: port("amqp", 5672, "amqp"),
  tls: port("amqps", 5671, "amqps"),
  secretKey: "port",
  tlsConfig: (port) => ({ ...keyPair("ssl_options"), "listeners.ssl.default": port }),
  closePlainKey: "listeners.tcp",
  mutualConfig: { ...authority("ssl_options"), "ssl_options.verify": "verify_peer" },
};
const management: Listener = {
  plain: port("management", 15672, "http"),
  tls: port("management-tls", 15671, "https"),
  tlsConfig: (port) => ({ ...keyPair("management.ssl"), "management.ssl.port": port }),
  keepPlainKey: "management.tcp.port",
  mutualConfig: authority("management.ssl"),
};
const prometheus: Listener = {
  plain: port("prometheus", 15692, "prometheus.io/metrics"),
  tls: port("prometheus-tls", 15691, "prometheus.io/metric-tls"),
  tlsConfig: (port) => ({ ...keyPair("prometheus.ssl"), "prometheus.ssl.port": port }),
  keepPlainKey: "prometheus.tcp.port",
  mutualConfig: authority("prometheus.ssl"),
};
const mqtt: Listener = {
  plugins: ["rabbitmq_mqtt"],
  plain: port("mqtt", 1883, "mqtt"),
  tls: port("mqtts", 8883, "mqtts"),
  secretKey: "mqtt-port",
  tlsConfig: (port) => ({ "mqtt.listeners.ssl.default": port }),
  closePlainKey: "mqtt.listeners.tcp",
};
const stomp: Listener = {
  plugins: ["rabbitmq_stomp"],
  plain: port("stomp", 61613, "stomp.github.io/stomp"),
  tls: port("stomps", 61614, "stomp.github.io/stomp-tls"),
  secretKey: "stomp-port",
  tlsConfig: (port) => ({ "stomp.listeners.ssl.1": port }),
  closePlainKey: "stomp.listeners.tcp",
};
const stream: Listener = {
  plugins: ["rabbitmq_stream", "rabbitmq_stream_management", "rabbitmq_multi_dc_replication"],
  plain: port("stream", 5552, "rabbitmq.com/stream"),
  tls: port("streams", 5551, "rabbitmq.com/stream-tls"),
  secretKey: "stream-port",
  tlsConfig: (port) => ({ "stream.listeners.ssl.default": port }),
  closePlainKey: "stream.listeners.tcp",
};
const webMqtt: Listener = {
  plugins: ["rabbitmq_web_mqtt"],
  plain: port("web-mqtt", 15675, "http"),
  tls: port("web-mqtt-tls", 15676, "https"),
  secretKey: "web-mqtt-port",
  tlsConfig: (port) => ({ "web_mqtt.ssl.port": port, ...keyPair("web_mqtt.ssl") }),
  closePlainKey: "web_mqtt.tcp.listener",
  mutualConfig: authority("web_mqtt.ssl"),
};
const webStomp: Listener = {
  plugins: ["rabbitmq_web_stomp"],
  plain: port("web-stomp", 15674, "http"),
  tls: port("web-stomp-tls", 15673, "https"),
  secretKey: "web-stomp-port",
  tlsConfig: (port) => ({ "web_stomp.ssl.port": port, ...keyPair("web_stomp.ssl") }),
  closePlainKey: "web_stomp.tcp.listener",
  mutualConfig: authority("web_stomp.ssl"),
};
const webAmqp: Listener = {
  plugins: ["rabbitmq_web_amqp"],
  plain: port("web-amqp", 15678, "http"),
  tls: port("web-amqp-tls", 15677, "https"),
  secretKey: "web-amqp-port",
  tlsConfig: (port) => ({ "web_amqp.tls.port": port, ...keyPair("web_amqp.tls") }),
  keepPlainKey: "web_amqp.tcp.port",
  mutualConfig: authority("web_amqp.tls"),
};

// The operator lists listeners in three different orders, and an adopted cluster must find each unchanged.
const CORE = [amqp, management, prometheus];
const WEB = [webMqtt, webStomp, webAmqp];
const PLAIN_ORDER = [...CORE, mqtt, webMqtt, stomp, webStomp, webAmqp, stream];
const TLS_ORDER = [...CORE, mqtt, stomp, stream, ...WEB];
const PLUGIN_CONFIG_ORDER = [mqtt, stomp, ...WEB, stream];

function open(manifest: RabbitmqManifest, listeners: Listener[]): Listener[] {
  const enabled = pluginsOf(manifest);
  return listeners.filter(({ plugins }) => plugins?.some((plugin) => enabled.includes(plugin)) ?? true);
}

export function containerPorts(manifest: RabbitmqManifest): V1ContainerPort[] {
  const { enabled, only } = tlsOf(manifest);
  const plain = only ? [] : open(manifest, PLAIN_ORDER);
  // TLS-only pods do listen on the web ports, and the Service reaches them by number. The operator leaves them unnamed.
  const secure = enabled ? open(manifest, TLS_ORDER).filter((listener) => !(only && WEB.includes(listener))) : [];
  return [EPMD, ...plain.map(({ plain }) => plain), ...secure.map(({ tls }) => tls)].map(({ name, port }) => ({
    name,
    containerPort: port,
    protocol: "TCP",
  }));
}

export function servicePorts(manifest: RabbitmqManifest): V1ServicePort[] {
  const { enabled, only } = tlsOf(manifest);
  return open(manifest, PLAIN_ORDER)
    .flatMap((listener) => {
      if (!enabled) return [listener.plain];
      // With both metrics ports on the Service, every node would be scraped twice.
      return only || listener === prometheus ? [listener.tls] : [listener.plain, listener.tls];
    })
    .map((port) => ({ ...port, targetPort: port.port, protocol: "TCP" }));
}

/** The port keys of the user Secret: the TLS port wherever there is one. */
export function advertisedPorts(manifest: RabbitmqManifest): Record<string, string> {
  const side = tlsOf(manifest).enabled ? "tls" : "plain";
  return Object.fromEntries(
    open(manifest, PLAIN_ORDER).flatMap((each) => (each.secretKey ? [[each.secretKey, String(each[side].port)]] : [])),
  );
}

/** The `rabbitmq.conf` keys for TLS, in the operator's order. */
export function listenerConfig(manifest: RabbitmqManifest): Config {
  const { enabled, mutual, only } = tlsOf(manifest);
  if (!enabled) return {};
  const secure = (each: Listener) => each.tlsConfig(each.tls.port);
  const keepPlain = (each: Listener) => (!only && each.keepPlainKey ? { [each.keepPlainKey]: each.plain.port } : {});
  const closePlain = (each: Listener) => (only && each.closePlainKey ? { [each.closePlainKey]: "none" } : {});
  const blocks: Config[] = [
    ...CORE.map(secure),
    ...CORE.map(keepPlain),
    ...CORE.map(closePlain),
    ...open(manifest, PLUGIN_CONFIG_ORDER).flatMap((each) => [keepPlain(each), secure(each), closePlain(each)]),
    ...(mutual ? open(manifest, TLS_ORDER).map(({ mutualConfig = {} }) => mutualConfig) : []),
  ];
  return Object.fromEntries(blocks.flatMap((block) => Object.entries(block)));
}
