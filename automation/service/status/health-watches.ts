/** Watches what a manifest's health depends on but state does not hold: pods, their claims, and backups. */
import { unmet } from "../../../components/core/compare.ts";
import { clusterOfId } from "../../../components/core/names.ts";
import { refOf } from "../../../components/core/objects.ts";
import type { Inventory, Selected } from "../drift/applied.ts";
import type { Watches } from "../drift/watches.ts";

interface Interest {
  manifest: string;
  /** Without them, only a watch that breaks matters: what it last showed can no longer be relied on. */
  labels?: Record<string, string>;
}

export class HealthWatches {
  readonly #watches: Watches;
  readonly #stirred: (manifests: string[]) => void;
  #unwatch: (() => void)[] = [];

  constructor(watches: Watches, stirred: (manifests: string[]) => void) {
    [this.#watches, this.#stirred] = [watches, stirred];
  }

  track({ objects, connections }: Inventory, selections: Selected[]): void {
    const all = [...objects.map(({ manifest, object }) => ({ ...refOf(object), manifest })), ...selections];
    const byCollection = Map.groupBy(
      all.filter(({ manifest }) => clusterOfId(manifest) in connections),
      ({ manifest, apiVersion, kind, namespace }) => [clusterOfId(manifest), apiVersion, kind, namespace].join(" "),
    );
    const unwatch = [...byCollection.values()].map((group) => {
      const [{ manifest, apiVersion, kind, namespace }, interests] = [group[0]!, group as Interest[]];
      const selecting = interests.filter(({ labels }) => labels);
      return this.#watches.watchAll(connections[clusterOfId(manifest)]!, { apiVersion, kind, namespace }, (changed) => {
        const matches = ({ labels }: Interest) => unmet(labels, changed?.metadata.labels ?? {}).length === 0;
        this.#stirred((changed ? selecting.filter(matches) : interests).map((each) => each.manifest));
      });
    });
    // Only now, so that a watch which goes on is not opened again.
    this.stop();
    this.#unwatch = unwatch;
  }

  stop(): void {
    for (const unwatch of this.#unwatch.splice(0)) unwatch();
  }
}
