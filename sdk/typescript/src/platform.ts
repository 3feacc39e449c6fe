// What differs between Node and edge runtimes, which may have no `process` and no `Buffer`.

export function variable(name: string): string | undefined {
  return globalThis.process?.env?.[name]?.trim() || undefined;
}

export function warn(message: string): void {
  if (typeof globalThis.process?.emitWarning === "function") process.emitWarning(message, "SaysoWarning");
  else console.warn(`sayso: ${message}`);
}

export const utf8 = (text: string) => new TextEncoder().encode(text);
export const toHex = (bytes: ArrayBuffer) => Array.from(new Uint8Array(bytes), (byte) => byte.toString(16).padStart(2, "0")).join("");
export const fromHex = (hex: string) => Uint8Array.from(hex.match(/../g) ?? [], (pair) => parseInt(pair, 16));
export const fromBase64 = (text: string) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
