/** The operator's labels and annotations that change what is done with a manifest. */

export const PAUSE_LABEL = "rabbitmq.com/pauseReconciliation";
export const LEGACY_PROBE = "rabbitmq.com/legacy-startup-probe";
export const NO_DEFAULT_SPREAD = "rabbitmq.com/disable-default-topology-spread-constraints";
