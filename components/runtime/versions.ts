/** The release of Pulumi's CLI that completed `exclude` and refreshing with the program. */
export const OLDEST_PULUMI = "3.231.0";
