/** @returns {Uint8Array} */
export function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/** @param {Uint8Array} bytes */
export function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** Makes a function that decodes one stream's chunks, which may end inside a character. */
export function chunkDecoder() {
  const decoder = new TextDecoder();
  return (chunk) => decoder.decode(fromBase64(chunk), { stream: true });
}
