/** Resolves at the first SIGTERM or SIGINT. A second one ends the process in the usual way, as does any after `until`. */
export function stopRequested(until?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const stopListening = (): void => void process.off('SIGTERM', onSignal).off('SIGINT', onSignal);
    const onSignal = (): void => resolve(stopListening());
    process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
    until?.addEventListener('abort', stopListening);
  });
}
