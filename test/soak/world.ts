import type { TestProject } from "../support/project.ts";
import type { TestService } from "../support/service.ts";

export interface World {
  project: TestProject;
  service: TestService;
  restart(): Promise<void>;
  /** A person's update, while it runs. */
  person?: Promise<unknown>;
  /** From the deletion of data until its loss has been accepted. */
  isLosing: boolean;
  /** For each loss, the seconds until it was reported. */
  reportedAfter: number[];
}
