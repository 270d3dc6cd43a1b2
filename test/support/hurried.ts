/** A `schedule` for a cloud whose workers wait a twentieth as long. */
export function hurried(ms, then) {
  const timer = setTimeout(then, ms / 20);
  return () => clearTimeout(timer);
}
