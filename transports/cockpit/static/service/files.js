// A browser's File, and the JSON form in which the service carries a file inside another value.

import { isRecord, replacing } from "./json.js";

export const isChosenFile = (value) => value instanceof File;

export function isFileJson(value) {
  const keys = ["name", "media_type", "data"];
  const hasKeys = isRecord(value) && keys.every((key) => typeof value[key] === "string");
  return hasKeys && Object.keys(value).length === keys.length && !/[^\w+/=]/.test(value.data);
}

export function dataUrl(blob) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
}

const jsonOf = (file, data) => ({ name: file.name, media_type: file.type, data });

/** The value with each chosen file in its JSON form. */
export async function withFilesRead(value) {
  const data = new Map();
  replacing(value, isChosenFile, (file) => data.set(file, ""));
  for (const file of data.keys()) {
    const url = await dataUrl(file);
    data.set(file, url.slice(url.lastIndexOf(",") + 1));
  }
  return replacing(value, isChosenFile, (file) => jsonOf(file, data.get(file)));
}

/** The same for people to read, with a word in place of the bytes. */
export function withFilesNamed(value) {
  return replacing(value, isChosenFile, (file) => jsonOf(file, `<${file.name} in base64>`));
}

/** Null if the data is not base64. */
export function fileFromJson({ name, media_type, data }) {
  try {
    const text = atob(data);
    const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
    return new File([bytes], name, { type: media_type });
  } catch {
    return null;
  }
}
