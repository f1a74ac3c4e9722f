/** How TeamCity's REST API is asked for a backup. */

export const BACKUP = "/app/rest/server/backup";
export const BACKUP_FILES = "/app/rest/server/files/backups";

/** Settings, database and supplementary data are what JetBrains says a rollback needs. The misspelling is the API's. */
export function backupRequest(fileName: string, { addTimestamp }: { addTimestamp: boolean }): string {
  const query = new URLSearchParams({
    fileName,
    addTimestamp: String(addTimestamp),
    includeConfigs: "true",
    includeDatabase: "true",
    includeSupplimentaryData: "true",
    includeBuildLogs: "false",
  });
  return `${BACKUP}?${query}`;
}
