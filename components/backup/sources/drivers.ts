import { alloyDbDriver } from "./alloydb/driver.ts";
import { containerDriver } from "./container/driver.ts";
import type { Driver, Setting } from "./driver.ts";
import { rabbitmqDriver } from "./rabbitmq/driver.ts";
import { resourceDriver } from "./resource/driver.ts";
import { snapshotDriver } from "./snapshot/driver.ts";
import { teamCityDriver } from "./teamcity/driver.ts";

const DRIVERS = {
  alloydb: alloyDbDriver,
  container: containerDriver,
  rabbitmq: rabbitmqDriver,
  resource: resourceDriver,
  snapshot: snapshotDriver,
  teamcity: teamCityDriver,
};

export function driverOf(setting: Setting): Driver {
  return DRIVERS[setting.orders.driver.type](setting as never);
}
