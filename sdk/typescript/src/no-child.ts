// Stands in for child.ts on a runtime that cannot start a process.

export function sharedChild(): Promise<never> {
  return Promise.reject(new Error("this runtime cannot start sayso; set SAYSO_SERVER, or the option `server`"));
}
