/** How a pass says what it is doing. */
export interface Progress {
  /** What `subject` is busy with now, or `undefined` when it no longer is. */
  working(subject: string, what: string | undefined): void;
  /** Something that has happened. */
  done(subject: string, what: string): void;
  note(text: string): void;
}
