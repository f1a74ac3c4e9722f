/** The field manager of everything that Pulumi applies. It is fixed, so ownership of fields survives a lost state. */
export const FIELD_MANAGER = "holdfast";
/** The field manager of what steps and backup runners write themselves, which Pulumi's applies therefore leave in place. */
export const STEP_MANAGER = "holdfast-step";
